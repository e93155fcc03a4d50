// Package bubtest runs the real kernel inside a Go test, with a home, a
// workspace and an environment of its own, so that tests can run in parallel.
//
// [Start] takes a distribution's generated wiring, and [NewHost] starts with no
// plugins. [Model] and [Channel] are fakes of external services. In a test
// beside a distribution's generated code:
//
//	model := bubtest.NewModel(bubtest.Call("weather.forecast", `{"city":"Oslo"}`), bubtest.Repeat())
//	agent := bubtest.Start(t, distribution(), bubtest.WithModel(model), bubtest.Setting("weather.units", "metric"))
//	if got := agent.Say("Will it rain?"); !strings.Contains(got, "Oslo") {
//		t.Errorf("the forecast is %q", got)
//	}
package bubtest

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/tape"
)

// An Agent is a running distribution, and a [bub.Host]. It is closed when the test ends.
type Agent struct {
	bub.Host
	// Hooks are the agent's tables. A test may call them, and prepend to them before the first turn.
	Hooks *bub.Hooks

	t            testing.TB
	closeAgent   func(context.Context) error
	launchConfig *launchConfig
	log          Buffer
}

// Start wires d. A constructor error fails the test immediately.
func Start(t testing.TB, d kernel.Distribution, options ...Option) *Agent {
	t.Helper()
	a := &Agent{t: t, launchConfig: newLaunchConfig(t, d, options)}
	d = a.launchConfig.newDistribution(func(w *kernel.Wiring) { a.Hooks = w.Hooks() })
	started, err := kernel.Start(d, a.launchConfig.newProcess(strings.NewReader(""), io.Discard, &a.log))
	if err != nil {
		t.Fatalf("starting %s: %v", d.Brand.Name, err)
	}
	a.Host, a.closeAgent = started.Host, started.Close
	t.Cleanup(func() {
		if err := a.Close(t.Context()); err != nil { // t.Context is canceled, so Close does not wait for turns.
			t.Errorf("closing %s: %v", d.Brand.Name, err)
		}
		if log := a.Log(); t.Failed() && log != "" {
			t.Logf("the log of %s:\n%s", d.Brand.Name, log)
		}
	})
	return a
}

// Close closes the agent before the test ends. It interrupts the turns that still run when ctx is done.
func (a *Agent) Close(ctx context.Context) error { return a.closeAgent(ctx) }

// NewHost starts an agent that has no plugins, for a test that calls a plugin's
// constructor itself. Its name is "acme", so its variables are ACME_*.
func NewHost(t testing.TB, options ...Option) *Agent {
	t.Helper()
	return Start(t, kernel.Distribution{}, options...)
}

// Message returns an operator's message in the session "cli:local", as the run command makes it.
func Message(content string) *bub.Envelope {
	return &bub.Envelope{Channel: "cli", ChatID: "local", SenderID: "human", Content: content, Operator: true}
}

// Say runs a turn for [Message] and returns its output. A turn error fails the test immediately.
func (a *Agent) Say(content string) string {
	a.t.Helper()
	turn := a.Turn(Message(content))
	if turn.Err != nil {
		a.t.Fatalf("the turn for %q failed: %v", content, turn.Err)
	}
	return turn.Output
}

// A Turn is the result of one message.
type Turn struct {
	Events  []bub.Event
	Output  string
	Replies []*bub.Envelope
	Err     error
}

// Turn runs message to completion. It may be called from any goroutine.
func (a *Agent) Turn(message *bub.Envelope) (turn Turn) {
	for e, err := range a.Run(bub.WithApprover(a.t.Context(), a.launchConfig.approver), message) {
		if turn.Err = err; err != nil {
			break
		}
		turn.Events = append(turn.Events, e)
		if e.Kind == bub.EventFinal {
			turn.Output, turn.Replies = e.Text, e.Replies
		}
	}
	return turn
}

// State returns a state for calling a hook or a tool directly, as if in the turn of
// message. The session is not locked, and no hook has run.
func (a *Agent) State(message *bub.Envelope) *bub.State {
	a.t.Helper()
	m := *message
	m.SessionID = cmp.Or(m.SessionID, bub.SessionID(m.Channel+":"+m.ChatID))
	store, err := a.Tapes(a.t.Context())
	if err != nil {
		a.t.Fatalf("opening the tape store: %v", err)
	}
	workspace := cmp.Or(m.Workspace, a.Workspace())
	sessionTape := tape.Open(store, tape.Name(store, workspace, string(m.SessionID)), a.launchConfig.now)
	return &bub.State{Message: &m, Session: m.SessionID, Workspace: workspace, Tape: sessionTape}
}

// Entries returns a session's whole tape, without waiting for a running turn.
func (a *Agent) Entries(session bub.SessionID) []tape.Entry {
	a.t.Helper()
	entries, err := tape.Collect(a.State(&bub.Envelope{SessionID: session}).Tape.Read(a.t.Context(), tape.Query{}))
	if err != nil {
		a.t.Fatalf("reading the tape of %s: %v", session, err)
	}
	return entries
}

// Log returns what the agent and its plugins have logged.
func (a *Agent) Log() string { return a.log.String() }

// Gateway serves channels, by default the enabled ones, in the background. stop shuts
// them down as SIGTERM would, and returns the error of Serve. If the test does not call
// stop, the test's cleanup does, and fails on an error.
func (a *Agent) Gateway(channels ...string) (stop func() error) {
	ctx, cancel := context.WithCancel(a.t.Context())
	done := make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = a.Serve(ctx, channels...)
	}()
	stopped := false
	stop = func() error {
		stopped = true
		cancel()
		<-done
		return err
	}
	a.t.Cleanup(func() {
		if !stopped && stop() != nil {
			a.t.Errorf("serving: %v", err)
		}
	})
	return stop
}

// An Exit is the exit status and output of a command line.
type Exit struct {
	Code           int
	Stdout, Stderr string
}

// Command runs a command line, without the program's name, as another process
// would: wired afresh, with the same home, workspace and environment.
func (a *Agent) Command(args ...string) Exit { return a.Pipe("", args...) }

// Pipe is [Agent.Command] with stdin as standard input.
func (a *Agent) Pipe(stdin string, args ...string) Exit {
	return a.launchConfig.executeCommand(a.t.Context(), stdin, args)
}

// Execute runs the command line args on d. Unlike [Start], it does not require the wiring to succeed.
func Execute(t testing.TB, d kernel.Distribution, args []string, options ...Option) Exit {
	t.Helper()
	return newLaunchConfig(t, d, options).executeCommand(t.Context(), "", slices.Clone(args))
}

func (s *launchConfig) executeCommand(ctx context.Context, stdin string, args []string) Exit {
	var stdout, stderr Buffer
	code := kernel.Execute(ctx, s.newDistribution(func(*kernel.Wiring) {}), s.newProcess(strings.NewReader(stdin), &stdout, &stderr), args...)
	return Exit{code, stdout.String(), stderr.String()}
}

// waitTimeout bounds [WaitUntil]. It is long so that a loaded machine does not fail tests.
const waitTimeout = 2 * time.Minute

// WaitUntil polls condition until it is true, and fails the test after two minutes. description names the awaited event.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting for %s", waitTimeout, description)
		}
	}
}
