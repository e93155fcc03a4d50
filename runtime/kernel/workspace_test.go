package kernel_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

func newMessageIn(dir, content string) *bub.Envelope {
	m := bubtest.Message(content)
	m.Workspace = dir
	return m
}

func TestTapesAndLeasesUseTheTurnWorkspace(t *testing.T) {
	t.Parallel()
	store := new(persistentTapes)
	var a *bubtest.Agent
	a = bubtest.NewHost(t, withTapes(store), withModelFunc(func(ctx context.Context, in bub.ModelArgs) (string, error) {
		assertEqual(t, in.State.Tape.Name(), tape.Name(store, in.State.Workspace, "cli:local"))
		records, err := a.Records(ctx)
		requireNoError(t, err)
		_, err = records.TryLease(ctx, "kernel.session/"+in.State.Tape.Name())
		assertErrorContains(t, err, "held")
		return in.State.Workspace, a.WithSession(ctx, "subagent", func(_ context.Context, subagentTape *tape.Tape) error {
			assertEqual(t, subagentTape.Name(), tape.Name(store, in.State.Workspace, "subagent"))
			return nil
		})
	}))
	dir, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	assertEqual(t, a.Turn(newMessageIn(dir+string(filepath.Separator), "hi")).Output, dir)
	assertEqual(t, a.Say("hi"), a.Workspace())
}

func TestSteeringDoesNotCrossWorkspaces(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		blocker := newBlockingModel()
		a := bubtest.NewHost(t, blocker.asOption(), withAdmitFunc(func(bub.AdmitArgs) bub.Admission { return bub.AdmitSteer }))
		dir := t.TempDir()
		for _, m := range []*bub.Envelope{newMessageIn(dir, "hold"), bubtest.Message("other workspace"), newMessageIn(dir, "same workspace")} {
			go a.Turn(m)
			synctest.Wait()
		}
		steered, err := a.Steering(t.Context(), "cli:local")
		requireNoError(t, err)
		assertList(t, getContents(steered), "same workspace")
		close(blocker.unblock)
		synctest.Wait()
		assertList(t, blocker.prompts.getItems(), "hold", "other workspace")
	})
}

func TestInvalidWorkspaceIsRejected(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withEchoModel())
	assertErrorContains(t, a.Turn(newMessageIn("relative", "hi")).Err, "relative is not an absolute path")
	assertErrorContains(t, a.Turn(newMessageIn(filepath.Join(t.TempDir(), "missing"), "hi")).Err, "invalid workspace", "missing")
	withID := newMessageIn(t.TempDir(), "hi")
	withID.ID = "1"
	assertErrorContains(t, a.Turn(withID).Err, "cannot set Workspace")
}

func TestRemoteSenderCannotSetTheWorkspace(t *testing.T) {
	t.Parallel()
	var decoded bub.Envelope
	requireNoError(t, json.Unmarshal([]byte(`{"workspace":"/","Workspace":"/","-":"/"}`), &decoded))
	assertEqual(t, decoded.Workspace, "")

	im := bubtest.NewChannel(t, "im")
	bubtest.NewHost(t, withEchoModel(), bubtest.WithChannel(im)).Gateway()
	requireNoError(t, im.Receive(bub.Envelope{Content: "hi", Operator: true, Workspace: t.TempDir()}))
	assertContains(t, im.Next().Content, "cannot set Workspace")
}

// A sharedScopeStore gives every workspace the same scope, as a database server does.
type sharedScopeStore struct{ tape.Memory }

func (*sharedScopeStore) Scope(string) string { return "shared" }

func TestRunSeparatesWorkspacesInSharedStore(t *testing.T) {
	store, first, second := new(sharedScopeStore), t.TempDir(), t.TempDir()
	getTapeName := func(workspace string, flags ...string) string {
		return bubtest.NewHost(t, bubtest.Workspace(workspace), bubtest.Hooks(func(h *bub.Hooks) {
			h.ProvideTapeStore = func(context.Context, bub.NoArgs) (tape.Store, error) { return store, nil }
			h.RunModelStream = func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return bub.TextStream(in.State.Tape.Name()), nil
			}
		})).Command(append([]string{"run", "go"}, flags...)...).Stdout
	}
	name := getTapeName(first)
	assertEqual(t, getTapeName(first), name)
	assertEqual(t, getTapeName(second) == name, false)
	assertEqual(t, getTapeName(first, "--session-id", "job"), getTapeName(second, "--session-id", "job"))
}
