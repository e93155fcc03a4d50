package kernel_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/record"
)

// TestGatewayChildProcess is the process that TestAcceptedMessagesSurviveAKill kills.
func TestGatewayChildProcess(t *testing.T) {
	home := os.Getenv("GATEWAY_CHILD_HOME")
	if home == "" {
		t.Skip("it runs only as another test's child")
	}
	blocker := newBlockingModel()
	_, chat := startGateway(t, blocker.asOption(), bubtest.Home(home), bubtest.Workspace(home))
	for _, text := range []string{"hold", "2", "3"} {
		requireNoError(t, chat.Receive(bub.Envelope{ID: text, Content: text}))
	}
	bubtest.WaitUntil(t, "the turn", func() bool { return len(blocker.prompts.getItems()) > 0 })
	fmt.Println("accepted")
	_, _ = io.Copy(io.Discard, os.Stdin) // This returns if the parent process exits first.
}

func TestAcceptedMessagesSurviveAKill(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestGatewayChildProcess$")
	child.Env = append(os.Environ(), "GATEWAY_CHILD_HOME="+home, "TMPDIR="+t.TempDir())
	_, err := child.StdinPipe()
	requireNoError(t, err)
	out, err := child.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, child.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	assertEqual(t, line, "accepted\n")
	requireNoError(t, child.Process.Kill())
	_ = child.Wait()

	blocker := newBlockingModel()
	_, chat := startGateway(t, blocker.asOption(), bubtest.Home(home), bubtest.Workspace(home))
	for _, text := range []string{"3", "4"} {
		requireNoError(t, chat.Receive(bub.Envelope{ID: text, Content: text}))
	}
	notice := chat.Next()
	assertContains(t, notice.Content, interruptedText)
	assertEqual(t, notice.ReplyTo, "hold")
	assertList(t, getContents([]*bub.Envelope{chat.Next(), chat.Next(), chat.Next()}), "2", "3", "4")
	assertList(t, blocker.prompts.getItems(), "2", "3", "4")
}

func TestJournalFormatV1IsRecovered(t *testing.T) {
	data, err := os.ReadFile("testdata/journal-v1.json")
	requireNoError(t, err)
	var buckets map[string]map[string]json.RawMessage
	requireNoError(t, json.Unmarshal(data, &buckets))
	runWithFakeClock(t, func(t *testing.T) {
		db, blocker := newFakeDatabase(), newBlockingModel()
		for bucket, records := range buckets {
			for id, value := range records {
				requireNoError(t, db.connect().Write(context.Background(), record.Put(record.Key{Bucket: bucket, ID: id}, value)))
			}
		}
		r := startReplica(t, db, nil, blocker.asOption())
		advanceClock(time.Minute)
		assertEqual(t, r.chat.Next().Content, "undelivered")
		assertContains(t, r.chat.Next().Content, interruptedText)
		assertEqual(t, r.chat.Next().Content, "waiting")
		assertEqual(t, r.Turn(&bub.Envelope{Channel: "im", ChatID: "chat", ID: "1"}).Output, "undelivered")
		synctest.Wait()
		assertList(t, blocker.prompts.getItems(), "waiting")
	})
}
