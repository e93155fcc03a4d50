package sessions_test

import (
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newMessageEntry(role bub.Role, text string, calls ...bub.ToolCall) tape.Entry {
	return transcript.NewMessageEntry(bub.Message{Role: role, Content: bub.Text(text), Calls: calls})
}

func TestMarkdownHasEachMessageOnce(t *testing.T) {
	store := new(tape.Memory)
	requireNoError(t, store.Append(t.Context(), "a",
		newMessageEntry(bub.RoleUser, "channel=$cli\n---Date: today---\n你好"),
		newMessageEntry(bub.RoleAssistant, "Looking.", bub.ToolCall{ID: "1", Name: "bash", Arguments: []byte(`{"cmd":"ls"}`)}),
		transcript.NewResultsEntry("```\nx"),
		tape.Anchor("compaction", map[string]string{"summary": "omitted"}),
		transcript.NewCopyEntries([]bub.Message{{Role: bub.RoleUser, Content: bub.Text("你好")}})[0],
		newMessageEntry(bub.RoleAssistant, "Done."),
		newMessageEntry(bub.RoleUser, "failed"),
		transcript.NewErrorEntry(bub.ErrorProvider, "no credit")))
	var got strings.Builder
	requireNoError(t, sessions.WriteMarkdown(t.Context(), &got, store, "a"))
	expected := "# Session a\n\n## User\n\n你好\n\n## Assistant\n\nLooking.\n\n### Tool: bash\n\n```json\n{\"cmd\":\"ls\"}\n```\n\n" +
		"````text\n```\nx\n````\n\nDone.\n\n## User\n\nfailed\n\n"
	if got.String() != expected {
		t.Errorf("got:\n%s\nexpected:\n%s", &got, expected)
	}
}

func TestListIsSortedByLastEntryAndSkipsSidecars(t *testing.T) {
	store := new(tape.Memory)
	for name, date := range map[string]string{"a": "2027-01-01", "b": "2027-01-02", "b__sidecar__spill": "2027-01-03", "b.1.bak": "2027-01-03"} {
		e := newMessageEntry(bub.RoleUser, "first\n"+name)
		report := newMessageEntry(bub.RoleUser, transcript.FormatCommandReport("ls", "a"))
		e.Date, report.Meta = date+"T00:00:00.000000+00:00", sessions.Label{ID: "id", Workspace: "/old"}.EncodeMeta()
		requireNoError(t, store.Append(t.Context(), name, report, e))
	}
	got, err := sessions.List(t.Context(), store, "/new", nil)
	if err != nil || len(got) != 2 || got[0].FirstMessage != "first b" || got[0].Workspace != "/old" || got[1].UpdatedAt.Day() != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestImportTapeCopiesOnceWithSidecars(t *testing.T) {
	host := bubtest.NewHost(t)
	store, err := host.Tapes(t.Context())
	requireNoError(t, err)
	spill := tape.Sidecar{Name: "spill"}
	for _, name := range []string{"old__a", spill.Of("old__a")} {
		requireNoError(t, store.Append(t.Context(), name, newMessageEntry(bub.RoleUser, "hi")))
	}
	id, err := sessions.ImportTape(t.Context(), host, "old__a")
	requireNoError(t, err)
	copyName := tape.Name(store, host.Workspace(), string(id))
	requireNoError(t, store.Append(t.Context(), copyName, newMessageEntry(bub.RoleUser, "later")))
	for _, name := range []string{"old__a", copyName} {
		if got, err := sessions.ImportTape(t.Context(), host, name); got != id || err != nil {
			t.Errorf("%s: got %q, %v, expected %q", name, got, err, id)
		}
	}
	for name, expectedCount := range map[string]int{"old__a": 1, copyName: 3, spill.Of(copyName): 1} {
		if entries, err := tape.Collect(store.Read(t.Context(), name, tape.Query{})); len(entries) != expectedCount {
			t.Errorf("%s has %d entries (%v), expected %d", name, len(entries), err, expectedCount)
		}
	}
}
