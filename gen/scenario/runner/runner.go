// Package runner runs one scenario on a distribution's generated wiring, and reports what happened.
//
// It is neither linked into bubgen nor part of the SDK. bubgen test adds its source to a project through a build
// overlay, so it may import only package protocol and those public packages of the runtime that every project can build.
package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// getFixedTime is the agent's clock.
func getFixedTime() time.Time { return time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC) }

// Main runs the job on standard input, writes its trace, and returns the exit status.
func Main(d kernel.Distribution) int {
	time.Local = time.UTC // Windows ignores the TZ variable.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var job protocol.Job
	err := json.NewDecoder(os.Stdin).Decode(&job)
	if err == nil {
		text, _ := json.Marshal(RunJob(ctx, d, job)) // A trace has only strings, numbers and booleans.
		err = os.WriteFile(filepath.Join(job.Dir, protocol.TraceFile), text, 0o600)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// RunJob starts d, runs the turns of job, and closes the agent.
func RunJob(ctx context.Context, d kernel.Distribution, job protocol.Job) *protocol.Trace {
	trace := new(protocol.Trace)
	trace.Errors = runWithTB(ctx, filepath.Join(job.Dir, protocol.UserHomeDir), func(t *standaloneTB) { runTurns(t, d, job, trace) })
	return trace
}

func runTurns(t *standaloneTB, d kernel.Distribution, job protocol.Job, trace *protocol.Trace) {
	observer := &observer{masker: newMasker(job.Dir, job.Constants), schemas: map[string]json.RawMessage{}}
	approver := new(bub.Approver)
	tempDir := filepath.Join(job.Dir, protocol.TempDir)
	options := []bubtest.Option{
		bubtest.Home(filepath.Join(job.Dir, protocol.AgentHomeDir)), bubtest.Workspace(filepath.Join(job.Dir, protocol.WorkspaceDir)),
		bubtest.Clock(getFixedTime), bubtest.Env("TZ", "UTC"), bubtest.Env("TMPDIR", tempDir), bubtest.Env("OTEL_SDK_DISABLED", "true"),
		bubtest.WithApprover(bub.ApproverFunc(func(ctx context.Context, request *bub.ApprovalRequest) (bub.Approval, error) {
			return (*approver).Approve(ctx, request)
		})),
	}
	if job.User != nil {
		observer.provider = startProvider(t, d, *job.User)
		var connection []bubtest.Option
		trace.Model, connection = observer.provider.readConnection(t, job.ConfigKeys)
		options, job.Model = append(options, connection...), trace.Model
	}
	if job.Model != "" && !slices.Contains(job.ConfigKeys, "model") {
		options = append(options, bubtest.Env(d.Brand.Var("model"), job.Model))
	}
	agent := bubtest.Start(t, observer.instrumentDistribution(d), options...)
	defer func() { trace.Log = agent.Log() }()

	store := agent.Settings().(*settings.Store)
	observer.masker.redactors = append(observer.masker.redactors, store.Redact)
	if observer.provider != nil {
		observer.masker.redactors = append(observer.masker.redactors, observer.provider.agent.Settings().Redact)
	}
	trace.Settings = map[string]bool{}
	for _, setting := range store.List() {
		trace.Settings[setting.Key] = setting.Locked
	}
	if err := store.Err(); err != nil {
		trace.SettingsError = strings.ReplaceAll(err.Error(), store.Path(), "config")
		return
	}
	for _, turn := range job.Turns {
		*approver = bubtest.NewApprover(turn.Approve...)
		result := runTurn(agent, observer, turn)
		if trace.Turns = append(trace.Turns, result); result.Unanswered != nil {
			break
		}
	}
	if len(observer.schemas) == 0 { // No turn has listed the tools.
		_, _ = agent.Tools(t.Context(), agent.State(bubtest.Message(""))) // After an error, the scenario's tools are reported as unknown.
	}
	trace.Tools = slices.Sorted(maps.Keys(observer.schemas))
}

func runTurn(agent *bubtest.Agent, observer *observer, turn protocol.Turn) *protocol.TurnTrace {
	trace := observer.beginTurn(turn)
	message := bubtest.Message(turn.Content)
	if turn.IsGuest {
		message.Operator, message.SenderID = false, "guest"
	}
	result := agent.Turn(message)
	for _, e := range result.Events {
		if e.Kind == bub.EventToolResult && e.Call != nil && e.Result != nil {
			observer.recordResultEvent(e)
		}
	}
	var replies []string
	for _, reply := range result.Replies {
		replies = append(replies, reply.Content)
	}
	if trace.Reply = strings.Join(replies, "\n"); result.Err != nil {
		trace.Error = result.Err.Error()
	}
	trace.Files = map[string]string{}
	for _, name := range turn.Files {
		path := filepath.Join(agent.Workspace(), name)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			trace.Files[name] = "<not a regular file>"
		} else if err == nil {
			content, _ := os.ReadFile(path) // An unreadable file exists, and compares as empty.
			trace.Files[name] = string(content)
		}
	}
	return trace
}
