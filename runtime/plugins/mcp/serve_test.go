package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

// startServing runs the command line args with a client of the SDK. Closing stdin disconnects the client.
func startServing(t *testing.T, addHooks func(*bub.Hooks), args ...string) (session *sdk.ClientSession, stdin io.WriteCloser) {
	t.Helper()
	loadedKey := bub.NewKey[string]("loaded")
	run := func(_ context.Context, state *bub.State, _ json.RawMessage) (string, error) {
		value, _ := loadedKey.Get(state)
		return value, nil
	}
	d := kernel.Distribution{Brand: bub.Brand{Name: "acme"}, Wire: func(w *kernel.Wiring) error {
		w.Config().MaxTurns, w.Config().MaxWaiting, w.Config().MaxSessionWaiting = 8, 8, 8
		w.Config().Tools = bub.ToolsConfig{Deny: []string{"db.drop"}, Confirm: []string{"db.copy"}}
		hooktest.PrependEach(&w.Hooks().LoadState, "test", func(_ context.Context, in bub.TurnArgs) error {
			loadedKey.Set(in.State, "ran")
			return nil
		})
		hooktest.PrependAll(&w.Hooks().ProvideTools, "test", func(context.Context, bub.StateArgs) ([]bub.Tool, error) {
			return []bub.Tool{
				{Name: "db.read", Run: run}, {Name: "db.drop", Run: run}, {Name: "db.copy", Run: run},
				{Name: "db.write", Privileged: true, Run: run}, {Name: "db.admin", Command: true, Run: run},
			}, nil
		})
		addHooks(w.Hooks())
		return wirePlugin(w)
	}}
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	var stderr bubtest.Buffer
	process := kernel.Process{Environ: []string{"HOME=" + t.TempDir(), "USERPROFILE=" + t.TempDir()}, Dir: t.TempDir(), Stdin: in, Stdout: out, Stderr: &stderr, Now: time.Now}
	exitCode := make(chan int)
	go func() {
		code := kernel.Execute(context.WithoutCancel(t.Context()), d, process, args...)
		out.Close()
		exitCode <- code
	}()
	t.Cleanup(func() {
		if stdin.Close(); <-exitCode != 0 {
			t.Errorf("the command failed: %s", stderr.String())
		}
	})
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: stdout, Writer: stdin}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return session, stdin
}

// callServedTool returns the text of the result, or "invalid params" for that protocol error.
func callServedTool(t *testing.T, session *sdk.ClientSession, name, arguments string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if response, ok := errors.AsType[*jsonrpc.Error](err); ok && response.Code == jsonrpc.CodeInvalidParams {
		return "invalid params"
	} else if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].(*sdk.TextContent).Text
}

func TestServeWithoutModelAppliesRoleAndPolicy(t *testing.T) {
	for flag, expectedTools := range map[string][]string{"--operator=false": {"db_copy", "db_read"}, "--operator": {"db_copy", "db_read", "db_write"}} {
		session, stdin := startServing(t, func(*bub.Hooks) {}, "mcp", "serve", flag)
		_, _ = io.WriteString(stdin, `{"jsonrpc":"1.0","id":"malformed"}`+"\n")
		var names []string
		for tool, err := range session.Tools(t.Context(), nil) {
			if err != nil {
				t.Fatal(err)
			}
			names = append(names, tool.Name)
		}
		if !slices.Equal(names, expectedTools) {
			t.Errorf("%s: tools are %v, expected %v", flag, names, expectedTools)
		}
		for _, name := range []string{"db_read", "db_write", "db_copy", "db_drop", "db.drop", "db_admin", "run_model"} {
			expected := "invalid params"
			if name == "db_copy" {
				expected = "error: denied: this call needs approval"
			} else if slices.Contains(expectedTools, name) {
				expected = "ran"
			}
			if got := callServedTool(t, session, name, "{}"); !strings.HasPrefix(got, expected) {
				t.Errorf("%s: %s returned %q, expected %q", flag, name, got, expected)
			}
		}
		if _, err := session.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: "any"}); err == nil {
			t.Error("an agent without the skill tool returned a prompt")
		}
	}
}

func TestRunModelIsConfinedToMCPSessionsAndRunsNoCommand(t *testing.T) {
	session, _ := startServing(t, func(hooks *bub.Hooks) {
		hooktest.PrependFirst(&hooks.RunModelStream, "test", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return bub.TextStream(string(in.Session) + " " + in.Prompt.String()), nil
		})
	}, "mcp", "serve", "--operator")
	for arguments, expected := range map[string]string{
		`{"prompt":",db.admin","session_id":"cli:local"}`: "mcp:cli:local ,db.admin",
		`{"prompt":" "}`: "error: prompt is empty",
	} {
		if got := callServedTool(t, session, "run_model", arguments); got != expected {
			t.Errorf("%s returned %q, expected %q", arguments, got, expected)
		}
	}
}

func TestGuestCannotContinueOperatorSession(t *testing.T) {
	for flag, expected := range map[string]string{"--operator": "mcp:main", "--operator=false": "mcp:guest/main"} {
		session, _ := startServing(t, func(hooks *bub.Hooks) {
			hooktest.PrependFirst(&hooks.RunModelStream, "test", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
				return bub.TextStream(string(in.Session)), nil
			})
		}, "mcp", "serve", flag)
		if got := callServedTool(t, session, "run_model", `{"prompt":"hello","session_id":"main"}`); got != expected {
			t.Errorf("%s: the session is %q, expected %q", flag, got, expected)
		}
	}
}

func TestServeCancelsTurnOnDisconnect(t *testing.T) {
	started, canceled := make(chan struct{}), make(chan struct{})
	session, stdin := startServing(t, func(hooks *bub.Hooks) {
		hooktest.PrependFirst(&hooks.RunModelStream, "test", func(ctx context.Context, _ bub.ModelArgs) (bub.Stream, error) {
			close(started)
			<-ctx.Done()
			close(canceled)
			return nil, ctx.Err()
		})
	}, "mcp", "serve")
	go func() {
		_, _ = session.CallTool(t.Context(), &sdk.CallToolParams{Name: "run_model", Arguments: json.RawMessage(`{"prompt":"wait"}`)})
	}()
	<-started
	stdin.Close()
	<-canceled
}

func TestServeFailsAtDepthLimit(t *testing.T) {
	exit := bubtest.Execute(t, kernel.Distribution{Wire: wirePlugin}, []string{"mcp", "serve"}, bubtest.Env(serveDepthVar, "3"))
	if exit.Code != 1 || !strings.Contains(exit.Stderr, "nested more than 3 levels") || exit.Stdout != "" {
		t.Errorf("got %+v, expected the depth error", exit)
	}
}

func TestCallerServersBelongToTheirTurnsUnlessLocked(t *testing.T) {
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, locked := range [][]string{nil, {"mcp.servers"}} {
		a := bubtest.Start(t, kernel.Distribution{Wire: wirePlugin, Locked: locked})
		done := make(chan struct{})
		ctx := bub.WithMCPServers(t.Context(), &bub.MCPServerSet{Done: done, Servers: []bub.MCPServer{
			{Name: "editor", Transport: "stdio", Command: executable, Env: map[string]string{roleVar: "plain"}},
		}})
		state, call := a.State(bubtest.Message("")), &bub.ToolCall{Name: "mcp.editor_echo", Arguments: json.RawMessage(`{"a":1}`)}
		tools, _ := a.Tools(ctx, state)
		if result := a.CallTool(ctx, state, call); (result.Text == `{"a":1}`) != (locked == nil) {
			t.Fatalf("with locked = %v, the call returned %q", locked, result)
		}
		if result := a.CallTool(t.Context(), state, call); bub.KindOf(result.Err) != bub.ErrorNotFound {
			t.Errorf("another turn's call returned %q", result)
		}
		close(done)
		if i := slices.IndexFunc(tools, func(tool bub.Tool) bool { return tool.Name == call.Name }); locked == nil {
			bubtest.WaitUntil(t, "the server to stop", func() bool {
				_, err := tools[i].Run(t.Context(), state, call.Arguments)
				return err != nil
			})
		}
	}
}
