package transcript_test

import (
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func Example() {
	entries := []tape.Entry{
		transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("What time is it?")}),
		transcript.NewMessageEntry(bub.Message{
			Role:    bub.RoleAssistant,
			Content: bub.Text("Let me look."),
			Calls:   []bub.ToolCall{{ID: "1", Name: "clock", Arguments: []byte("{}")}},
		}),
		transcript.NewResultsEntry("noon"),
	}
	messages, _ := transcript.DecodeMessages(entries)
	for _, m := range messages {
		fmt.Printf("%s: %s\n", m.Role, m.Content)
	}
	// Output:
	// user: What time is it?
	// assistant: Let me look.
	// tool: noon
}

func ExampleReader_NewRecoveryEntry() {
	var crashed transcript.Reader
	crashed.AddEntries([]tape.Entry{transcript.NewMessageEntry(bub.Message{
		Role: bub.RoleAssistant, Calls: []bub.ToolCall{{ID: "1", Name: "deploy", Arguments: []byte("{}")}},
	})})
	recovery, ok := crashed.NewRecoveryEntry()
	fmt.Println(recovery.Kind, ok)
	crashed.AddEntries([]tape.Entry{recovery})
	_, ok = crashed.NewRecoveryEntry()
	fmt.Println(ok)
	// Output:
	// tool_result true
	// false
}

func ExampleNewErrorEntry() {
	question := transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("Hello?")})
	for _, kind := range []bub.ErrorKind{bub.ErrorTemporary, bub.ErrorProvider} {
		messages, _ := transcript.DecodeMessages([]tape.Entry{question, transcript.NewErrorEntry(kind, "no answer")})
		fmt.Println(kind, len(messages))
	}
	// Output:
	// temporary 1
	// provider 0
}
