// Package stages lets one binary reach both of its model stages.
package stages

import (
	"context"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/codex"
)

// Plugin delegates some prompts to Codex.
type Plugin struct{ codex *codex.Plugin }

// New returns the plugin.
func New(c *codex.Plugin) *Plugin { return &Plugin{c} }

// RunModelStream gives Codex the prompts that name it.
func (p *Plugin) RunModelStream(ctx context.Context, in bub.ModelArgs, next bub.NextModel) (bub.Stream, error) {
	if strings.Contains(in.Prompt.String(), "Codex,") {
		return p.codex.RunModelStream(ctx, in.Prompt, in.State)
	}
	return next.Call(ctx, in)
}
