package kernel_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

func withGuard(guard func(*bub.ToolCall) (*bub.ToolDecision, error)) bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.BeforeToolCall, "guard.BeforeToolCall", func(_ context.Context, in bub.ToolCallArgs) (*bub.ToolDecision, error) { return guard(in.Call) })
	})
}

func newFuncTool(name string, run func() (string, error)) bub.Tool {
	return bub.Tool{Name: name, Run: func(context.Context, *bub.State, json.RawMessage) (string, error) { return run() }}
}

func callTool(t *testing.T, a *bubtest.Agent, state *bub.State, name string) string {
	return a.CallTool(t.Context(), state, &bub.ToolCall{Name: name, Arguments: json.RawMessage(`{}`)}).String()
}

func TestBeforeToolCallDeniesReplacesOrEditsACall(t *testing.T) {
	t.Parallel()
	for expected, guard := range map[string]func(*bub.ToolCall) (*bub.ToolDecision, error){
		"error: denied: fs.read is off": func(c *bub.ToolCall) (*bub.ToolDecision, error) { return bub.Deny(c.Name + " is off"), nil },
		"cached":                        func(*bub.ToolCall) (*bub.ToolDecision, error) { return bub.Answer("cached"), nil },
		`{"path":"b"}`: func(c *bub.ToolCall) (*bub.ToolDecision, error) {
			c.Arguments = json.RawMessage(`{"path":"b"}`)
			return nil, nil
		},
		"error: denied, because BeforeToolCall failed: plugin guard: BeforeToolCall: offline":     func(*bub.ToolCall) (*bub.ToolDecision, error) { return nil, errors.New("offline") },
		"error: denied, because BeforeToolCall failed: plugin guard: BeforeToolCall: panic: oops": func(*bub.ToolCall) (*bub.ToolDecision, error) { panic("oops") },
	} {
		a := bubtest.NewHost(t, bubtest.Tools(newEchoTool("fs.read")), withGuard(guard), bubtest.Hooks(func(h *bub.Hooks) {
			hooktest.PrependEach(&h.AfterToolCall, "audit.AfterToolCall", func(_ context.Context, in bub.ToolResultArgs) error {
				assertEqual(t, in.Result.String(), expected)
				in.Result.Text, in.Result.Err = "edited", nil
				return nil
			})
		}))
		assertEqual(t, callTool(t, a, a.State(bubtest.Message("")), "fs_read"), "edited")
	}
}

func TestToolsAreFilteredByRoleAndAllowList(t *testing.T) {
	t.Parallel()
	tools := bubtest.Tools(
		bub.Tool{Name: "fs.write", Privileged: true}, bub.Tool{Name: "bash.kill", Privileged: true},
		bub.Tool{Name: "model", Command: true}, bub.Tool{Name: "fs.read"}, bub.Tool{Name: "fs_write"},
	)
	listToolNames := func(a *bubtest.Agent, state *bub.State) (names []string) {
		tools, err := a.Tools(t.Context(), state)
		requireNoError(t, err)
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		return names
	}
	a := bubtest.NewHost(t, tools)
	operator, guest := a.State(bubtest.Message("")), a.State(&bub.Envelope{})
	assertList(t, listToolNames(a, operator), "bash.kill", "fs.read", "fs.write")
	assertList(t, listToolNames(a, guest), "fs.read")
	assertContains(t, callTool(t, a, guest, "fs_write"), `unknown tool "fs_write"`)
	assertContains(t, callTool(t, a, operator, "model"), `unknown tool "model"`)
	assertContains(t, callTool(t, a, operator, "fs_raed"), `did you mean "fs_read"?`)

	operator.AllowedTools, guest.AllowedTools = []string{"fs_write"}, []string{"fs.write"}
	assertList(t, listToolNames(a, operator), "fs.write")
	assertList(t, listToolNames(a, guest))

	a = bubtest.NewHost(t, tools, bubtest.Setting("guest_tools", "bash*"))
	assertList(t, listToolNames(a, a.State(&bub.Envelope{})), "bash.kill", "fs.read")
}

func TestToolResultsAreRecoveredRedactedAndTruncated(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, bubtest.Env("KEY", "marker-0123456789"), bubtest.Tools(
		newFuncTool("panics", func() (string, error) { panic("oops") }),
		newFuncTool("leaks", func() (string, error) { return "key: marker-0123456789", nil }),
		newFuncTool("floods", func() (string, error) { return strings.Repeat("界", 3<<20), nil }),
	))
	a.Settings().SecretVar("KEY")
	state := a.State(bubtest.Message(""))
	assertEqual(t, callTool(t, a, state, "panics"), "error: tool panics: panic: oops")
	assertEqual(t, callTool(t, a, state, "leaks"), "key: [secret]")
	oversizedResult := callTool(t, a, state, "floods")
	assertEqual(t, oversizedResult[(8<<20)/3*3-3:], "界\n[truncated: result is 9437184 bytes, limit is 8388608]")
}

func TestVerboseTwoLogsEachToolCall(t *testing.T) {
	t.Parallel()
	for verbose, expectedCount := range map[string]int{"1": 0, "2": 1} {
		a := bubtest.NewHost(t, bubtest.Setting("verbose", verbose), bubtest.Tools(newEchoTool("fs.read")),
			bubtest.WithModel(bubtest.NewModel(bubtest.Call("fs.read", "{}"), bubtest.Call("missing", "{}"), bubtest.Say("done"))))
		a.Say("hi")
		a.Say(",help")
		for _, tool := range []string{"fs.read call_id=call_1_1", "missing", "help"} {
			assertEqual(t, strings.Count(a.Log(), `level=DEBUG msg="tool call finished" session=cli:local tool=`+tool), expectedCount)
		}
	}
}

func TestCommaCommands(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withEchoModel(), bubtest.Tools(newEchoTool("fs.read")))
	assertEqual(t, a.Say(` ,fs.read 'my notes.md' limit=3`), `{"limit":3,"path":"my notes.md"}`)
	assertEqual(t, a.Turn(bubtest.Message(",fs.read a")).Replies[0].Kind, bub.ReplyCommand)
	assertContains(t, a.Say(",help"), ",fs.read  Show the arguments.\n", ",quit")
	assertContains(t, a.Say(",help fs.read"), ",fs.read path=… [limit=…]", "path: A file.", "Default: 5.")
	for line, expected := range map[string]string{
		",":                 "missing command name",
		",fs.raed":          "did you mean ,fs.read?",
		",zzz":              ",help lists the commands",
		",fs.read 'a":       "unterminated quote",
		",fs.read a 1 more": "usage: ,fs.read path=…",
	} {
		assertErrorContains(t, a.Turn(bubtest.Message(line)).Err, expected)
	}

	assertEqual(t, a.Turn(&bub.Envelope{Content: ",fs.read a"}).Output, ",fs.read a")
	assertEqual(t, a.Turn(&bub.Envelope{Content: ",fs.read a", Operator: true, Literal: true}).Output, ",fs.read a")
}

func TestUnknownCommandCallsTheFallbackThroughBeforeToolCall(t *testing.T) {
	t.Parallel()
	shell := newEchoTool("bash")
	shell.Fallback = true
	now := func() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC) }
	a := bubtest.NewHost(t, bubtest.Tools(shell), bubtest.Clock(now), withGuard(func(c *bub.ToolCall) (*bub.ToolDecision, error) {
		if c.Name == "bash" && strings.Contains(string(c.Arguments), "rm") {
			return bub.Deny("no"), nil
		}
		return nil, nil
	}))
	assertEqual(t, a.Say(`,echo it's  a=b`), `{"path":"echo it's  a=b"}`)
	assertErrorContains(t, a.Turn(bubtest.Message(",rm x")).Err, "denied: no")
	assertEqual(t, string(a.Entries("cli:local")[2].Payload),
		`{"name":"command","data":{"raw":"rm x","name":"rm","status":"error","elapsed_ms":0,"output":"denied: no","date":"2030-01-02T03:04:05.000000+00:00","fallback":true}}`)
}

func FuzzCommaCommand(f *testing.F) {
	for _, seed := range []string{"", "fs.read a limit=3", `fs.read "a`, "help \xff", "fs.read =", "fs.read\u2028a \\\n"} {
		f.Add(seed)
	}
	a := bubtest.NewHost(f, bubtest.Tools(newEchoTool("fs.read")))
	f.Fuzz(func(t *testing.T, line string) {
		output, err := bub.StreamText(a.Run(t.Context(), &bub.Envelope{SessionID: "temp/fuzz", Operator: true, Content: "," + line}))
		if err != nil && bub.KindOf(err) != bub.ErrorInvalidInput && bub.KindOf(err) != bub.ErrorNotFound {
			t.Errorf("an unexpected failure: %v", err)
		}
		if strings.HasPrefix(output, "{") && !json.Valid([]byte(output)) {
			t.Errorf("the tool was given %s", output)
		}
	})
}
