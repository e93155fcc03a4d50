package kernel_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/tape"
)

// withModelFunc installs answer as the model stage.
func withModelFunc(answer func(ctx context.Context, in bub.ModelArgs) (string, error)) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "model.RunModel", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			text, err := answer(ctx, in)
			return bub.TextStream(text), err
		})
	})
}

func withEchoModel() bubtest.Option {
	return withModelFunc(func(_ context.Context, in bub.ModelArgs) (string, error) { return in.Prompt.String(), nil })
}

// A blockingModel echoes prompts. It blocks on a prompt that starts with "hold" until unblock is closed.
type blockingModel struct {
	unblock chan struct{}
	prompts syncList
}

func newBlockingModel() *blockingModel { return &blockingModel{unblock: make(chan struct{})} }

func (blocker *blockingModel) asOption() bubtest.Option {
	return withModelFunc(func(ctx context.Context, in bub.ModelArgs) (string, error) {
		text := in.Prompt.String()
		blocker.prompts.addItem(text)
		if strings.HasPrefix(text, "hold") {
			select {
			case <-blocker.unblock:
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
		return text, nil
	})
}

// A syncList is a list that is safe for concurrent use.
type syncList struct {
	mu   sync.Mutex
	list []string
}

func (n *syncList) addItem(item string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list = append(n.list, item)
}

func (n *syncList) getItems() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.list)
}

// persistentTapes is an in-memory store that the kernel treats as persistent and shared between processes.
type persistentTapes struct {
	tape.Memory
	scope  string
	onSync func() error
}

func (s *persistentTapes) Scope(workspace string) string {
	if s.scope != "" {
		return s.scope
	}
	return s.Memory.Scope(workspace)
}

func (s *persistentTapes) Sync(context.Context, string) error {
	if s.onSync != nil {
		return s.onSync()
	}
	return nil
}

func withTapes(store tape.Store) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ProvideTapeStore, "store.ProvideTapeStore", func(context.Context, bub.NoArgs) (tape.Store, error) { return store, nil })
	})
}

func withAdmitFunc(admit func(bub.AdmitArgs) bub.Admission) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.AdmitMessage, "filter.AdmitMessage", func(_ context.Context, in bub.AdmitArgs) (bub.Admission, error) { return admit(in), nil })
	})
}

// newEchoTool returns a tool whose result is its arguments.
func newEchoTool(name string) bub.Tool {
	return bub.Tool{
		Name: name, Description: "Show the arguments. It does nothing else.",
		Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string","description":"A file."},"limit":{"type":"integer","default":5}},"required":["path"]}`),
		Run: func(_ context.Context, _ *bub.State, arguments json.RawMessage) (string, error) {
			return string(arguments), nil
		},
	}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

func getContents(messages []*bub.Envelope) (texts []string) {
	for _, m := range messages {
		texts = append(texts, m.Content)
	}
	return texts
}

func assertEqual[T comparable](t *testing.T, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("got %#v, expected %#v", got, expected)
	}
}

func assertList(t *testing.T, got []string, expected ...string) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func assertErrorContains(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, expected one containing %q", parts)
	}
	assertContains(t, err.Error(), parts...)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
