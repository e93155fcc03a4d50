package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// maxInstructionsLength limits the instructions of one server, in characters, because every model request has them.
const maxInstructionsLength = 8000

// SystemPrompt returns the instructions of each server that has a tool that the turn may call.
func (p *Plugin) SystemPrompt(ctx context.Context, state *bub.State) (string, error) {
	if !p.awaitServers(ctx, state) || !slices.ContainsFunc(p.clients, func(c *client) bool { return c.getStatus().instructions != "" }) {
		return "", nil
	}
	tools, err := p.host.Tools(ctx, state)
	if err != nil {
		return "", err
	}
	available := map[string]bool{}
	for _, tool := range tools {
		available[tool.Name] = true
	}
	var sections []string
	for _, c := range p.clients {
		if s := c.getStatus(); s.instructions != "" && slices.ContainsFunc(s.tools, func(t bub.Tool) bool { return available[t.Name] }) {
			sections = append(sections, fmt.Sprintf("The MCP server %s says about its tools:\n\n%s", c.name, s.instructions))
		}
	}
	return p.host.Settings().Redact(strings.Join(sections, "\n\n")), nil
}

func truncateInstructions(text string) string {
	text = strings.TrimSpace(text)
	if prefix := fmt.Sprintf("%.*s", maxInstructionsLength, text); len(prefix) < len(text) {
		return prefix + "\n[truncated]"
	}
	return text
}
