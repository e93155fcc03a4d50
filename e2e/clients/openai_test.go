package clients

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

func TestOpenAIClientRunsTurns(t *testing.T) {
	t.Parallel()
	readNotes := modeltest.ToolCallReply("fs_read", `{"path": "notes.txt"}`)
	b := newBrand(t,
		readNotes, modeltest.TextReply("Buy milk."),
		readNotes, modeltest.TextReply("You need to buy milk."),
		modeltest.Reply{Calls: []modeltest.Call{
			{Name: "fs_edit", Arguments: `{"path": "notes.txt", "old": "milk", "new": "tea"}`},
			{Name: "fs_write", Arguments: `{"path": "notes.txt", "content": "buy tea"}`},
		}}, modeltest.TextReply("I cannot."),
		modeltest.ErrorReply(http.StatusBadRequest, "rejected"),
	)
	b.runScript(t, "openai", "openai.mjs")

	requests := b.model.Requests()
	if len(requests) != 7 {
		t.Fatalf("got %d model requests, expected 7: the client must not retry a failed turn", len(requests))
	}
	for _, c := range []struct {
		requestIndex int
		text         string
		isExpected   bool
	}{
		{0, "Be brief.", true}, {0, "Hello, Ann.", true}, {0, `"fs_read"`, true}, {0, `"fs_edit"`, false}, {1, "buy milk", true},
		{2, "Ann.", false}, {2, "buy milk", false}, {3, "buy milk", true},
	} {
		if strings.Contains(string(requests[c.requestIndex].Body), c.text) != c.isExpected {
			t.Errorf("model request %d contains %q: got %t, expected %t", c.requestIndex, c.text, !c.isExpected, c.isExpected)
		}
	}
	if notes, err := os.ReadFile(filepath.Join(b.workspace, "notes.txt")); string(notes) != "buy milk\n" {
		t.Errorf("notes.txt has %q (error %v), expected it to be unchanged", notes, err)
	}
}
