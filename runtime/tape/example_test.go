package tape_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/bubgen/bubgen/runtime/tape"
)

// The context starts at the last anchor, and is preceded by the carry-over events.
func ExampleTape_Context() {
	ctx := context.Background()
	t := tape.Open(new(tape.Memory), "demo", time.Now)

	switched, _ := tape.Event("model_switch", map[string]string{"model": "openai:gpt-5"})
	before, _ := tape.New(tape.KindMessage, map[string]string{"content": "plan the release"})
	after, _ := tape.New(tape.KindMessage, map[string]string{"content": "now ship it"})
	if err := t.Append(ctx, switched, before, tape.Anchor("planned", nil), after); err != nil {
		log.Fatal(err)
	}

	entries, err := t.Context(ctx, "model_switch")
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range entries {
		fmt.Printf("%d %s %s\n", e.ID, e.Kind, e.Payload)
	}
	// Output:
	// 2 event {"name":"model_switch","data":{"model":"openai:gpt-5"}}
	// 4 anchor {"name":"planned"}
	// 5 message {"content":"now ship it"}
}

func ExampleQuery() {
	ctx := context.Background()
	var store tape.Memory
	for _, content := range []string{"Deploy on Friday?", "Never.", "Then deploy on Monday."} {
		e, _ := tape.New(tape.KindMessage, map[string]string{"content": content})
		if err := store.Append(ctx, "demo", e); err != nil {
			log.Fatal(err)
		}
	}

	for e, err := range store.Read(ctx, "demo", tape.Query{Kinds: []tape.Kind{tape.KindMessage}, Text: "DEPLOY"}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(e.ID, e.Text())
	}
	// Output:
	// 1 Deploy on Friday?
	// 3 Then deploy on Monday.
}

func ExampleName() {
	name := tape.Name(new(tape.Memory), "/srv/demo", "compat:plain")
	fmt.Println(name)
	fmt.Println(tape.Sidecar{Name: "spill"}.Of(name))
	// Output:
	// 53047a1277384003__fb192e7819c3c1e6
	// 53047a1277384003__fb192e7819c3c1e6__sidecar__spill
}
