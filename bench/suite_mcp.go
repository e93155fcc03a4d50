package main

import (
	"context"
	"encoding/json"
	"os/exec"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/mcp"
	"github.com/bubgen/bubgen/runtime/settings"
)

const mcpCalls, mcpArguments = 300, `{"text":"hello"}`

func runMCPSuite(h *harness) {
	server := h.buildProgram(".", "./mcpserver")
	got := h.compareTrials(15, h.newPluginCallTrial(server), h.newSDKCallTrial(server))
	h.reportRatio("an MCP tool call", got[0].toDuration(), "direct SDK call", got[1].toDuration(), 1.2)

	m := h.startModel(3)
	for _, plugin := range []string{"acp", "mcp", "eye", "slack", "webhook", "websearch"} {
		listed := h.buildAgent(plugin, `plugins = ["`+plugin+`"]`)
		got := h.compareTrials(101, h.newFirstTurnTrial(h.newAgentCommand(listed, m), m), h.newFirstTurnTrial(h.newAgentCommand(h.buildPlainAgent(), m), m))
		h.reportRatio("`run` with `"+plugin+"` listed and unused", got[0].toDuration(), "without it", got[1].toDuration(), 1.1)
	}
}

// newPluginCallTrial returns a trial that calls server's tool through the kernel and its tool
// hooks.
func (h *harness) newPluginCallTrial(server string) trial {
	host := h.startKernel(func(w *kernel.Wiring) error {
		var config mcp.Config
		err := settings.Defaults(&config)
		config.Servers = map[string]mcp.Server{"s": {Command: server}}
		p := mcp.New(config, w.Host(), w.Logger("mcp"))
		w.CloseAtExit("mcp", p)
		hooktest.PrependAll(&w.Hooks().ProvideTools, "mcp.ProvideTools", func(ctx context.Context, a bub.StateArgs) ([]bub.Tool, error) {
			return p.ProvideTools(ctx, a.State), nil
		})
		return err
	})
	h.Cleanup(func() { _ = host.Close(h.ctx) })
	state := &bub.State{Message: &bub.Envelope{Operator: true}, Session: "cli:local"}
	return func() sample {
		return measureLoop(mcpCalls, func(int) {
			result := host.CallTool(h.ctx, state, &bub.ToolCall{Name: "mcp.s_echo", Arguments: json.RawMessage(mcpArguments)})
			h.assertNoError(result.Err)
			h.assertContains(result.Text, "hello")
		})
	}
}

func (h *harness) newSDKCallTrial(server string) trial {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "bare"}, nil).Connect(h.ctx, &sdk.CommandTransport{Command: exec.Command(server)}, nil)
	h.assertNoError(err)
	h.Cleanup(func() { _ = session.Close() })
	return func() sample {
		return measureLoop(mcpCalls, func(int) {
			result, err := session.CallTool(h.ctx, &sdk.CallToolParams{Name: "echo", Arguments: json.RawMessage(mcpArguments)})
			h.assertNoError(err)
			h.assertContains(result.Content[0].(*sdk.TextContent).Text, "hello")
		})
	}
}
