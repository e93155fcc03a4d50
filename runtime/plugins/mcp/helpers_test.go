package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// roleVar names the variable that makes the test binary run as a server.
const roleVar = "MCP_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVar)
	if started := os.Getenv("STARTED"); role != "" && started != "" {
		_ = os.WriteFile(started, fmt.Append(nil, os.Getpid()), 0o600)
	}
	switch role {
	case "":
		os.Exit(m.Run())
	case "unresponsive":
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "broken":
		fmt.Fprintln(os.Stderr, "starting\nError: no database\n    at main")
		os.Exit(3)
	case "server":
		fmt.Println("[info] a banner, where only messages belong")
		fmt.Println(`{"level":30,"msg":"started"}` + "\n" + `{"sent":{"jsonrpc":"2.0"}}` + "\n{ port: 3000 }\n[{}]\n[]")
		fallthrough
	default:
		_ = newServer().Run(context.Background(), &sdk.StdioTransport{})
	}
}

func addTool(s *sdk.Server, name string, run func(ctx context.Context, arguments string) string) {
	s.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			text := run(ctx, string(r.Params.Arguments))
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: text == "refused"}, nil
		})
}

func newServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 2, Instructions: "Call echo first."})
	addTool(s, "flood", func(context.Context, string) string { return strings.Repeat("x", 16<<20) })
	addTool(s, "echo", func(_ context.Context, arguments string) string { return arguments })
	addTool(s, "refuse", func(context.Context, string) string { return "refused" })
	addTool(s, "hang", func(ctx context.Context, _ string) string { <-ctx.Done(); return "" })
	addTool(s, "env", func(context.Context, string) string {
		return fmt.Sprint(len(os.Getenv("OWN")), len(os.Getenv("OTHER_TOKEN")), os.Getenv("PATH") != "")
	})
	addTool(s, "crash", func(context.Context, string) string {
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(4)
		return ""
	})
	addTool(s, "grow", func(context.Context, string) string {
		addTool(s, "new", func(context.Context, string) string { return "new" })
		s.RemoveTools("grow")
		return ""
	})
	return s
}

// newTestServer returns a Server that runs the test binary in role. env holds additional name and value pairs.
func newTestServer(role string, env ...string) Server {
	program, _ := os.Executable()
	s := Server{Command: program, Env: map[string]string{roleVar: role}}
	for pair := range slices.Chunk(env, 2) {
		s.Env[pair[0]] = pair[1]
	}
	return s
}

// requireProgram skips the test, or fails it in CI, unless program is on PATH.
func requireProgram(t testing.TB, program string) string {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return program
}

// wirePlugin wires the plugin as generated code does. Its timeouts are long, since the machine may be busy.
func wirePlugin(w *kernel.Wiring) error {
	var cfg Config
	w.Configure(
		settings.Field{Key: "mcp.servers", Value: &cfg.Servers},
		settings.Field{Key: "mcp.wait_seconds", Value: &cfg.WaitSeconds, Default: "120"},
		settings.Field{Key: "mcp.init_timeout_seconds", Value: &cfg.InitTimeoutSeconds, Default: "120"},
		settings.Field{Key: "mcp.call_timeout_seconds", Value: &cfg.CallTimeoutSeconds, Default: "120"},
	)
	w.Validate("mcp", cfg.Validate)
	p := New(cfg, w.Host(), w.Logger("mcp"))
	w.CloseAtExit("mcp", p)
	hooktest.PrependAll(&w.Hooks().ProvideTools, "mcp.ProvideTools", func(ctx context.Context, in bub.StateArgs) ([]bub.Tool, error) {
		return p.ProvideTools(ctx, in.State), nil
	})
	hooktest.PrependAll(&w.Hooks().SystemPrompt, "mcp.SystemPrompt", func(ctx context.Context, in bub.PromptArgs) (string, error) {
		return p.SystemPrompt(ctx, in.State)
	})
	hooktest.PrependAll(&w.Hooks().DiagnoseSetup, "mcp.DiagnoseSetup", func(ctx context.Context, _ bub.NoArgs) ([]bub.Finding, error) {
		return p.DiagnoseSetup(ctx)
	})
	hooktest.PrependEach(&w.Hooks().RegisterCLICommands, "mcp.RegisterCLICommands", func(_ context.Context, in bub.CommandArgs) error {
		p.RegisterCLICommands(in.Root)
		return nil
	})
	return nil
}

type agent struct {
	*bubtest.Agent
	t testing.TB
}

// startAgent starts an agent whose mcp.json contains servers.
func startAgent(t testing.TB, servers map[string]Server, options ...bubtest.Option) agent {
	a := agent{bubtest.Start(t, kernel.Distribution{Wire: wirePlugin}, options...), t}
	if servers != nil {
		text, _ := json.Marshal(map[string]any{"mcpServers": servers})
		a.writeConfig(string(text))
	}
	return a
}

func (a agent) getConfigPath() string { return filepath.Join(a.Home(), "mcp.json") }

func (a agent) writeConfig(text string) {
	a.t.Helper()
	_ = os.MkdirAll(a.Home(), 0o700)
	if err := os.WriteFile(a.getConfigPath(), []byte(text), 0o644); err != nil {
		a.t.Fatal(err)
	}
}

// callTool calls tool in an operator's turn, and returns the result as the model receives it.
func (a agent) callTool(tool, arguments string) string {
	call := &bub.ToolCall{Name: tool, Arguments: json.RawMessage(arguments)}
	return a.CallTool(a.t.Context(), a.State(bubtest.Message("")), call).String()
}

func (a agent) assertCall(tool, arguments, expected string) {
	a.t.Helper()
	if got := a.callTool(tool, arguments); got != expected {
		a.t.Errorf("%s returned %q, expected %q", tool, got, expected)
	}
}

func (a agent) hasTool(tool string, operator bool) bool {
	a.t.Helper()
	tools, err := a.Tools(a.t.Context(), a.State(&bub.Envelope{Operator: operator}))
	if err != nil {
		a.t.Fatal(err)
	}
	return slices.ContainsFunc(tools, func(t bub.Tool) bool { return t.Name == tool })
}
