package kernel_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/tape"
)

// A relayFixture is a gateway with the channel "im", whose tool fs.edit needs approval.
type relayFixture struct {
	*bubtest.Agent
	channel *bubtest.Channel
	stop    func() error
}

func startRelay(t *testing.T, tapes tape.Store, options ...bubtest.Option) relayFixture {
	channel := bubtest.NewChannel(t, "im")
	channel.RelayApprovals = true
	a := bubtest.NewHost(t, append(options, bubtest.WithChannel(channel), withCallingModel(), withTapes(tapes),
		bubtest.Tools(newEchoTool("fs.edit")), bubtest.Setting("tools.confirm", "fs.edit"))...)
	return relayFixture{a, channel, a.Gateway("im")}
}

func (f relayFixture) sendAsOperator(t *testing.T, text string) *bub.Envelope {
	t.Helper()
	requireNoError(t, f.channel.Receive(bub.Envelope{SenderID: "ann", Content: text, Operator: true}))
	return f.channel.Next()
}

// requestApproval starts a turn that calls fs.edit, and returns the ID of its request.
func (f relayFixture) requestApproval(t *testing.T) string {
	t.Helper()
	request := f.sendAsOperator(t, "call fs.edit")
	assertEqual(t, request.Kind, bub.ReplyCommand)
	assertContains(t, request.Content, "Approval needed: fs.edit", "  │ a\n")
	_, id, _ := strings.Cut(request.Content, ",deny ")
	return id
}

func TestOperatorAnswersOnAnotherReplica(t *testing.T) {
	t.Parallel()
	tapes, home, workspace := new(persistentTapes), bubtest.Home(t.TempDir()), bubtest.Workspace(t.TempDir())
	first, second := startRelay(t, tapes, home, workspace), startRelay(t, tapes, home, workspace)

	id := first.requestApproval(t)
	assertContains(t, second.sendAsOperator(t, ",approve typo").Content, "needs the ID of one pending request: "+id)
	assertEqual(t, second.sendAsOperator(t, ",approve "+id).Content, "Request "+id+" is approved.")
	assertEqual(t, first.channel.Next().Content, echoedArguments)
	assertContains(t, second.sendAsOperator(t, ",approve "+id).Content, "no such approval request is pending")

	id = first.requestApproval(t)
	requireNoError(t, second.channel.Receive(bub.Envelope{SenderID: "guest", Content: ",approve " + id}))
	assertEqual(t, second.sendAsOperator(t, ",deny "+id).Content, "Request "+id+" is denied.")
	assertContains(t, first.channel.Next().Content, "the operator refused it")
	assertList(t, listDecisions(t, first.Agent, "im:chat"), "approved im:ann", "denied im:ann")
}

func TestChatIsNotifiedOfTimeout(t *testing.T) {
	t.Parallel()
	f := startRelay(t, new(persistentTapes), bubtest.Setting("tools.approval_timeout", "300ms"))
	id := f.requestApproval(t)
	assertContains(t, f.channel.Next().Content, "Request "+id+" is denied, and fs.edit did not run", "tools.approval_timeout")
	assertContains(t, f.channel.Next().Content, "error: denied")
}

func TestShutdownDeniesPendingRequest(t *testing.T) {
	t.Parallel()
	f := startRelay(t, new(persistentTapes))
	id := f.requestApproval(t)
	requireNoError(t, f.stop())
	assertEqual(t, f.channel.Next().Content, "Request "+id+" is denied, and fs.edit did not run: the agent is shutting down.")
	assertList(t, listDecisions(t, f.Agent, "im:chat"), "interrupted")
}

func TestRestartAfterCrashDeniesPendingRequest(t *testing.T) {
	t.Parallel()
	workspace := bubtest.Workspace(t.TempDir())
	crashed := startRelay(t, new(persistentTapes), workspace)
	id := crashed.requestApproval(t)
	// A copy of the home has the records as they are after a crash, and no lease is held on it.
	home := filepath.Join(t.TempDir(), "home")
	requireNoError(t, os.CopyFS(home, os.DirFS(crashed.Home())))

	restarted := startRelay(t, new(persistentTapes), workspace, bubtest.Home(home))
	assertContains(t, restarted.channel.Next().Content, "Request "+id+" is denied, and fs.edit did not run: the agent restarted")
	assertContains(t, restarted.channel.Next().Content, "interrupted")
	assertList(t, listDecisions(t, restarted.Agent, "im:chat"), "interrupted")
	assertContains(t, restarted.sendAsOperator(t, ",approve "+id).Content, "no such approval request is pending")
}

func TestLongRequestIsPostedWholeAsFile(t *testing.T) {
	t.Parallel()
	path := strings.Repeat("x", 20_000) + "; end"
	f := startRelay(t, new(persistentTapes), withGuard(func(c *bub.ToolCall) (*bub.ToolDecision, error) {
		c.Arguments = []byte(`{"path":"` + path + `"}`)
		return nil, nil
	}))
	request := f.sendAsOperator(t, "call fs.edit")
	assertContains(t, request.Content, "too long to show here", request.Media[0].Name)
	assertContains(t, string(request.Media[0].Data), path)
}

func TestUnpostedRequestIsDenied(t *testing.T) {
	t.Parallel()
	channel := bubtest.NewChannel(t, "im")
	channel.RelayApprovals = true
	channel.OnSend = func(_ context.Context, m *bub.Envelope) error {
		if m.Kind == bub.ReplyCommand {
			return bub.Errorf(bub.ErrorInvalidInput, "rejected")
		}
		return nil
	}
	a := bubtest.NewHost(t, bubtest.WithChannel(channel), withCallingModel(), bubtest.Tools(newEchoTool("fs.edit")), bubtest.Setting("tools.confirm", "*"))
	a.Gateway("im")
	assertContains(t, relayFixture{channel: channel}.sendAsOperator(t, "call fs.edit").Content, "denied", "cannot be posted")
}
