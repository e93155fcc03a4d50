package transcript_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decodeJSON[T any](t testing.TB, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func readTape(t testing.TB, path string) (entries []tape.Entry) {
	t.Helper()
	for line := range bytes.Lines(readFile(t, path)) {
		entries = append(entries, decodeJSON[tape.Entry](t, line))
	}
	return entries
}

func mustDecodeMessages(t *testing.T, entries []tape.Entry) []bub.Message {
	t.Helper()
	got, err := transcript.DecodeMessages(entries)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestStoredFormat(t *testing.T) {
	question := bub.Message{Role: bub.RoleUser, Content: bub.Prompt{
		{Text: "Is a < b?"},
		{MIME: "image/png", Data: []byte{1, 2, 3}},
		{MIME: "audio/mpeg", Data: []byte{4, 5}},
		{MIME: "video/*", URL: "https://example.com/v"},
		{MIME: "application/pdf", Data: []byte{6}, Name: "a.pdf"},
	}}
	call := bub.Message{
		Role: bub.RoleAssistant, Content: bub.Text("Looking."),
		Calls:  []bub.ToolCall{{ID: "c1", Name: "fs_read", Arguments: []byte(`{"path": "a"}`)}},
		Opaque: &bub.Opaque{Provider: "anthropic", Data: []byte(`[{"signature":"s"}]`)},
	}
	answer := bub.Message{
		Role: bub.RoleAssistant, Content: bub.Text("Yes."),
		Opaque: &bub.Opaque{Provider: "deepseek", Data: []byte(`{"reasoning_content":"r"}`)},
	}
	frozen := readTape(t, "testdata/conversation.jsonl")

	got := mustDecodeMessages(t, frozen)
	if !strings.HasSuffix(got[0].Content.String(), "\nWe are sorting photos.") {
		t.Errorf("the context starts with %q, not the summary", got[0].Content)
	}
	if expected := []bub.Message{question, call, transcript.NewResultMessage(call.Calls[0], "行"), answer}; !reflect.DeepEqual(got[1:], expected) {
		t.Errorf("read\n%#v\nwant\n%#v", got[1:], expected)
	}

	for i, e := range []tape.Entry{
		transcript.NewMessageEntry(question),
		transcript.NewMessageEntry(call),
		transcript.ExcludeFromContext(transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("A subagent's task.")})),
		transcript.NewResultsEntry("行"),
		transcript.NewMessageEntry(answer),
		transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("Refused.")}),
		transcript.NewErrorEntry(bub.ErrorProvider, "400"),
	} {
		if e.Meta == nil {
			e.Meta = []byte("{}")
		}
		if expected := frozen[i+1]; e.Kind != expected.Kind || !bytes.Equal(e.Payload, expected.Payload) || !bytes.Equal(e.Meta, expected.Meta) {
			t.Errorf("entry %d is written as %s %s %s", expected.ID, e.Kind, e.Payload, e.Meta)
		}
	}
}

// parseEntries parses one entry per line of text: a kind, a space and a payload.
func parseEntries(text string) (entries []tape.Entry) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		kind, payload, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries = append(entries, tape.Entry{ID: int64(len(entries) + 1), Kind: tape.Kind(kind), Payload: []byte(payload)})
	}
	return entries
}

var contextCases = []struct {
	name, tape string
	expected   []string
}{
	{"a crash left calls without results", `
		tool_call {"calls":[{"id":"a"},{"id":"b"}]}
		message {"role":"user","content":"hi"}`,
		[]string{"assistant:", "tool a:" + transcript.InterruptedResult, "tool b:" + transcript.InterruptedResult, "user:hi"}},
	{"too few results, then too many", `
		tool_call {"calls":[{"id":"a"},{"id":"b"}]}
		event {"name":"run"}
		tool_result {"results":["1"]}
		tool_call {"calls":[{"id":"c"}]}
		tool_result {"results":["2","3"]}`,
		[]string{"assistant:", "tool a:1", "tool b:" + transcript.InterruptedResult, "assistant:", "tool c:2"}},
	{"results whose calls precede the anchor", `
		anchor {"name":"x","state":null}
		tool_result {"results":["1"]}
		message {"role":"tool","tool_call_id":"a","content":"2"}`,
		nil},
	{"results that are not strings, and a call without an id", `
		tool_call {"calls":[{"id":"a"},{}]}
		tool_result {"results":[{"kind": "tool", "n": 1.0},null]}`,
		[]string{"assistant:", `tool a:{"kind": "tool", "n": 1.0}`, "tool call_1_1:null"}},
	{"calls and results written as messages", `
		message {"role":"assistant","content":null,"tool_calls":[{"id":"a"},{"id":"b"}]}
		message {"role":"tool","tool_call_id":"b","content":[{"type":"text","text":"2"}]}
		message {"role":"tool","tool_call_id":"a","content":"1"}`,
		[]string{"assistant:", "tool a:1", "tool b:2"}},
	{"empty messages", `
		message {"role":"assistant","content":""}
		tool_call {"calls":[]}
		system {"content":"old prompt"}`,
		nil},
	{"a permanent error removes unanswered user messages", `
		message {"role":"user","content":"1"}
		message {"role":"assistant","content":"2"}
		message {"role":"user","content":"3"}
		error {"kind":"temporary"}
		message {"role":"user","content":"4"}
		error {"kind":"provider"}
		message {"role":"user","content":"5"}
		error {"kind":"temporary"}`,
		[]string{"user:1", "assistant:2", "user:5"}},
}

func TestDecodeMessages(t *testing.T) {
	for _, c := range contextCases {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, m := range mustDecodeMessages(t, parseEntries(c.tape)) {
				got = append(got, strings.TrimSpace(fmt.Sprint(m.Role, " ", m.CallID))+":"+m.Content.String())
			}
			if !slices.Equal(got, c.expected) {
				t.Errorf("got %q, expected %q", got, c.expected)
			}
		})
	}
}

func TestInvalidEntryErrorNamesEntry(t *testing.T) {
	_, err := transcript.DecodeMessages(parseEntries(`message {"role":"user","content":"ok"}` + "\n" + `message {"role":"user","content":7}`))
	if err == nil || !strings.Contains(err.Error(), "entry 2") || !strings.Contains(err.Error(), ",tape.handoff") {
		t.Errorf("got %v, expected the entry id and the fix", err)
	}
}

func FuzzEveryCallHasOneResult(f *testing.F) {
	for _, c := range contextCases {
		f.Add(c.tape)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := transcript.DecodeMessages(parseEntries(text))
		var stepwise transcript.Reader
		for entries := range slices.Chunk(parseEntries(text), 1) {
			stepwise.AddEntries(entries)
		}
		if incremental, _ := stepwise.Messages(); len(got)+len(incremental) > 0 && !reflect.DeepEqual(incremental, got) {
			t.Fatalf("decoded incrementally: %+v; in one batch: %+v", incremental, got)
		}
		var pending []bub.ToolCall
		for _, m := range got {
			switch {
			case len(pending) == 0 && m.Role != bub.RoleTool:
				pending = m.Calls
			case len(pending) > 0 && m.Role == bub.RoleTool && m.CallID == pending[0].ID && m.CallID != "":
				pending = pending[1:]
			default:
				t.Fatalf("%+v is unexpected with pending calls %v", m, pending)
			}
		}
		if len(pending) > 0 {
			t.Fatalf("%v have no results", pending)
		}
	})
}

// TestPythonTapes compares the context of each tape that Python Bub wrote with Python Bub's next request.
func TestPythonTapes(t *testing.T) {
	const dir = "../../../shared/compat"
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		t.Skip("Python Bub's tapes are not beside the checkout")
	}
	type sample struct {
		Case string
		Tape string `json:"tape_file"`
		Next string `json:"next_file"`
	}
	type sentMessage struct {
		Role, Content, Name string
		CallID              string `json:"tool_call_id"`
		Calls               []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	summaries := map[string]string{"handoff": "SUMMARY-MARKER", "command": "COMMA-SUMMARY"}

	for _, s := range decodeJSON[[]sample](t, readFile(t, filepath.Join(dir, "index.json"))) {
		t.Run(s.Case, func(t *testing.T) {
			entries, err := tape.Collect(tape.Query{FromLastAnchor: true}.Select(readTape(t, filepath.Join(dir, s.Tape))))
			if err != nil {
				t.Fatal(err)
			}
			got := mustDecodeMessages(t, entries)
			if summary := summaries[s.Case]; summary != "" {
				if !strings.HasSuffix(got[0].Content.String(), summary) {
					t.Errorf("the context starts with %q, not the summary", got[0].Content)
				}
				got = got[1:]
			}

			var expected []bub.Message
			next := decodeJSON[[]sentMessage](t, readFile(t, filepath.Join(dir, s.Next)))
			for _, m := range next[1 : len(next)-1] { // Skip the system prompt and the new message.
				message := bub.Message{Role: bub.Role(m.Role), CallID: m.CallID, ToolName: m.Name}
				if m.Content != "" {
					message.Content = bub.Text(m.Content)
				}
				for _, c := range m.Calls {
					message.Calls = append(message.Calls, bub.ToolCall{ID: c.ID, Name: c.Function.Name, Arguments: []byte(c.Function.Arguments)})
				}
				expected = append(expected, message)
			}
			if !reflect.DeepEqual(got, expected) {
				t.Errorf("got\n%+v\nwant\n%+v", got, expected)
			}
		})
	}
}
