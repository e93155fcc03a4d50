package acp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A testClient is connected to the acp command. It answers every permission request with allowForSession.
type testClient struct {
	t     *testing.T
	conn  *sdk.Connection
	stdin io.WriteCloser
	// received holds the method and the parameters of each message from the agent, one per line.
	received bubtest.Buffer
}

// A testAgent configures the agent of a [testClient].
type testAgent struct {
	locked, denied []string
	tools          []bub.Tool
	runModel       func(context.Context, bub.Host, bub.ModelArgs) (string, error)
}

func (a testAgent) wirePlugin(w *kernel.Wiring) error {
	w.Configure(settings.Field{Key: "model", Value: new(string), Default: "test:small"})
	*w.Config() = bub.Config{MaxTurns: 8, MaxWaiting: 8, MaxSessionWaiting: 8, Tools: bub.ToolsConfig{Deny: a.denied, Confirm: []string{"deploy"}}}
	hooks := w.Hooks()
	p := New(w.Host(), hooks, w.Logger("acp"))
	hooktest.PrependEach(&hooks.RegisterCLICommands, "acp", func(_ context.Context, in bub.CommandArgs) error {
		p.RegisterCLICommands(in.Root)
		return nil
	})
	hooktest.PrependFirst(&hooks.AdmitMessage, "acp", func(ctx context.Context, in bub.AdmitArgs) (bub.Admission, error) {
		return p.AdmitMessage(ctx, in.Message)
	})
	hooktest.PrependAll(&hooks.ProvideTools, "test", func(context.Context, bub.StateArgs) ([]bub.Tool, error) { return a.tools, nil })
	hooktest.PrependFirst(&hooks.RunModelStream, "test", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
		if a.runModel == nil {
			return bub.TextStream("model received " + in.Prompt.String()), nil
		}
		text, err := a.runModel(ctx, w.Host(), in)
		return bub.TextStream(text), err
	})
	return nil
}

func (a testAgent) connectClient(t *testing.T) *testClient {
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	var stderr bubtest.Buffer
	process := kernel.Process{Environ: []string{"ACME_HOME=" + t.TempDir()}, Dir: t.TempDir(), Stdin: in, Stdout: out, Stderr: &stderr, Now: time.Now}
	d := kernel.Distribution{Brand: bub.Brand{Name: "acme"}, Locked: a.locked, Wire: a.wirePlugin}
	exitCode := make(chan int)
	go func() {
		code := kernel.Execute(context.WithoutCancel(t.Context()), d, process, "acp")
		out.Close()
		exitCode <- code
	}()
	t.Cleanup(func() {
		if stdin.Close(); <-exitCode != 0 {
			t.Errorf("the command failed: %s", stderr.String())
		}
	})
	c := &testClient{t: t, stdin: stdin}
	c.conn = sdk.NewConnection(func(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
		_, _ = io.WriteString(&c.received, method+" "+string(params)+"\n")
		return json.RawMessage(`{"outcome":{"outcome":"selected","optionId":"allow_always"}}`), nil
	}, stdin, stdout)
	return c
}

type object = map[string]any

// sendRequest returns the result as JSON, or the code of the error.
func (c *testClient) sendRequest(method string, params object) (result string, code int) {
	raw, err := sdk.SendRequest[json.RawMessage](c.conn, c.t.Context(), method, params)
	if response, ok := errors.AsType[*sdk.RequestError](err); ok {
		return response.Message, response.Code
	}
	return string(raw), 0
}

func (c *testClient) createSession(cwd string) sdk.NewSessionResponse {
	c.t.Helper()
	response, err := sdk.SendRequest[sdk.NewSessionResponse](c.conn, c.t.Context(), "session/new", object{"cwd": cwd, "mcpServers": []object{}})
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

func newPrompt(id sdk.SessionId, texts ...string) object {
	blocks := []sdk.ContentBlock{}
	for _, text := range texts {
		blocks = append(blocks, sdk.TextBlock(text))
	}
	return object{"sessionId": id, "prompt": blocks}
}

// newRecordingTool returns a tool that writes its name and arguments to calls.
func newRecordingTool(tool bub.Tool, calls io.Writer) bub.Tool {
	tool.Schema = json.RawMessage(`{"type":"object","properties":{"value":{"type":"string"}}}`)
	tool.Run = func(_ context.Context, _ *bub.State, arguments json.RawMessage) (string, error) {
		_, err := io.WriteString(calls, tool.Name+string(arguments))
		return "ok", err
	}
	return tool
}
