package agent_test

import (
	"context"
	"fmt"
	"iter"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

type countingStore struct {
	tape.Memory
	calls []string
}

func (s *countingStore) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	s.calls = append(s.calls, "append")
	return s.Memory.Append(ctx, name, entries...)
}

func (s *countingStore) Read(ctx context.Context, name string, q tape.Query) iter.Seq2[tape.Entry, error] {
	s.calls = append(s.calls, fmt.Sprint("read from the last anchor: ", q.FromLastAnchor))
	return s.Memory.Read(ctx, name, q)
}

func TestTurnReadsOnceAndAppendsTwice(t *testing.T) {
	tapes := new(countingStore)
	a := startAgent(t, bubtest.NewModel(bubtest.Say("1"), bubtest.Say("2")), withStore(tapes))
	for range 2 {
		tapes.calls = nil
		a.Say("go")
		assertList(t, tapes.calls, "read from the last anchor: true", "append", "append")
	}
}

// frozenStore discards appended entries, so that every turn reads the same tape.
type frozenStore struct {
	tape.Memory
	entries []tape.Entry
}

func (s *frozenStore) Append(context.Context, string, ...tape.Entry) error { return nil }

func (s *frozenStore) Read(_ context.Context, _ string, q tape.Query) iter.Seq2[tape.Entry, error] {
	return q.Select(s.entries)
}

// BenchmarkTurn is a streamed turn with one tool call, through the kernel.
func BenchmarkTurn(b *testing.B) {
	for _, size := range []struct{ messages, chunks int }{{0, 3}, {1000, 3}, {10_000, 3}, {0, 10_000}, {0, 100_000}} {
		b.Run(fmt.Sprintf("messages=%d/chunks=%d", size.messages, size.chunks), func(b *testing.B) {
			tapes := new(frozenStore)
			for i := range size.messages {
				role := []bub.Role{bub.RoleUser, bub.RoleAssistant}[i%2]
				tapes.entries = append(tapes.entries, transcript.NewMessageEntry(bub.Message{Role: role, Content: bub.Text("an earlier message")}))
			}
			call := bub.Message{Calls: []bub.ToolCall{{ID: "1", Name: "clock", Arguments: []byte("{}")}}}
			answer := bub.Message{Content: bub.Text("It is noon.")}
			model := modelFunc(func(_ context.Context, r *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
				if r.Messages[len(r.Messages)-1].Role == bub.RoleUser {
					return &bub.LLMResult{Message: call}, nil
				}
				for range size.chunks {
					emit(newTextEvent("word "))
				}
				return &bub.LLMResult{Message: answer}, nil
			})
			a, message := startAgent(b, model, withStore(tapes), withFixedTool("clock", "12:00")), bubtest.Message("time?")
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range a.Run(b.Context(), message) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
