package transcript_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func TestResultMediaIsStoredOutsidePayload(t *testing.T) {
	calls := transcript.NewMessageEntry(bub.Message{Role: bub.RoleAssistant, Calls: []bub.ToolCall{{ID: "a", Name: "f"}, {ID: "b", Name: "f"}}})
	results := []bub.Prompt{bub.Text("plain"), {{Text: "shot"}, {MIME: "image/png", Data: []byte("PNG")}}}
	entry := transcript.NewMediaResultsEntry(results...)
	if expected := `{"results":["plain","shot"]}`; string(entry.Payload) != expected {
		t.Errorf("the payload is %s, expected %s", entry.Payload, expected)
	}
	messages, err := transcript.DecodeMessages([]tape.Entry{calls, entry})
	if err != nil || !reflect.DeepEqual([]bub.Prompt{messages[1].Content, messages[2].Content}, results) {
		t.Errorf("got %+v, %v", messages, err)
	}

	// Another program may use the key for a value of its own.
	for _, meta := range []string{`{"media":"x"}`, `{"media":[[],null,[{"image_url":{"url":"u"}}]]}`} {
		entry.Meta = json.RawMessage(meta)
		if messages, err := transcript.DecodeMessages([]tape.Entry{calls, entry}); err != nil || !reflect.DeepEqual(messages[2].Content, bub.Text("shot")) {
			t.Errorf("%s: got %+v, %v", meta, messages, err)
		}
	}
}
