//go:build unix

package chat_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A scopedStore is a store in memory whose scopes are those of a shared or a local store.
type scopedStore struct {
	tape.Memory
	isShared bool
}

func (s *scopedStore) Scope(workspace string) string {
	if s.isShared {
		return "shared"
	}
	return tape.Hash(workspace)
}

func (s *scopedStore) addToHooks(hooks *bub.Hooks) {
	hooktest.PrependFirst(&hooks.ProvideTapeStore, "test.ProvideTapeStore", func(context.Context, bub.NoArgs) (tape.Store, error) { return s, nil })
}

// addSession stores a session in which each question gets the reply "re " + question, and returns its tape's name.
func (s *scopedStore) addSession(t *testing.T, label sessions.Label, questions ...string) string {
	entries := []tape.Entry{tape.Anchor(tape.StartAnchor, nil)}
	entries[0].Meta = label.EncodeMeta()
	for _, question := range questions {
		entries = append(entries,
			transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: bub.Text("channel=$cli\n---Date: today---\n" + question)}),
			transcript.NewMessageEntry(bub.Message{Role: bub.RoleAssistant, Content: bub.Text("re " + question)}))
	}
	entries[len(entries)-1].Date = time.Now().Format(time.RFC3339)
	name := tape.Name(s, label.Workspace, string(label.ID))
	if err := s.Append(t.Context(), name, entries...); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestPickerResumesSessionOfRenamedDirectory(t *testing.T) {
	t.Parallel()
	workspace, _ := filepath.EvalSymlinks(t.TempDir())
	store := new(scopedStore)
	store.addSession(t, sessions.Label{ID: "cli_session", Workspace: workspace}, "here")
	store.addSession(t, sessions.Label{ID: "cli_session", Workspace: t.TempDir()}, "unrelated")
	name := store.addSession(t, sessions.Label{ID: "cli_session", Workspace: filepath.Join(workspace, "old")}, "一", "二", "三", "四")
	s := launchChat(t, workspace, []string{"chat", "--resume"}, func(_ context.Context, _ bub.Host, in bub.ModelArgs, emit func(bub.Event)) error {
		emit(newTextEvent("in " + string(in.Session)))
		return nil
	}, func(w *kernel.Wiring) { store.addToHooks(w.Hooks()) })
	s.waitForText("(was in old) 一\n  2 of 2")
	s.sendKeys("一")
	s.waitForText("1 of 2")
	s.sendKeys("\rgo\r")
	s.waitForText("in " + string(sessions.GetCopyID(name)))
	if got, expected := s.quitChat(), "› 二\n\nre 二\n\n› 三\n\nre 三\n\n› 四\n\nre 四\n\nResumed copy:"; !strings.HasPrefix(got, expected) {
		t.Errorf("the conversation is:\n%s\nexpected the prefix:\n%s", got, expected)
	}
}

func TestFlagsSelectTheSession(t *testing.T) {
	store := &scopedStore{isShared: true}
	store.addSession(t, sessions.Label{ID: "review"}, "hi")
	a := bubtest.NewHost(t, bubtest.Wire(wirePlugin), bubtest.Hooks(func(h *bub.Hooks) {
		store.addToHooks(h)
		hooktest.PrependFirst(&h.RunModelStream, "test.RunModelStream", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return bub.TextStream(string(in.Session)), nil
		})
	}))
	for args, expected := range map[string]string{
		"":                         "cli_session:" + tape.Hash(a.Workspace()) + "\n",
		"--session-id cli_session": "cli_session\n",
		"--new":                    "cli:20",
		"--resume review":          "review\n",
		"--resume absent":          `acme: "absent" is neither a tape nor a session`,
		"--resume":                 "acme: --resume needs a terminal",
		"--new --resume":           "acme: --new, --resume and --session-id cannot be combined",
	} {
		if got := a.Pipe("hi", strings.Fields("chat "+args)...); !strings.HasPrefix(got.Stdout+got.Stderr, expected) {
			t.Errorf("%q: got %+v, expected the prefix %q", args, got, expected)
		}
	}
}
