// Package external replaces the model with another program.
package external

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Config holds the plugin's settings.
type Config struct {
	// Command is a program and its arguments. It reads the prompt from stdin and writes the
	// response to stdout.
	Command []string `default:"cat"`
}

// Validate runs before the first turn.
func (c Config) Validate() error {
	if len(c.Command) == 0 {
		return errors.New("external.command is empty; set it to a program and its arguments")
	}
	return nil
}

// Plugin runs the program.
type Plugin struct {
	cfg  Config
	host bub.Host
}

// New returns the plugin.
func New(cfg Config, host bub.Host) *Plugin { return &Plugin{cfg, host} }

// RunModel returns the program's output. Canceling the turn kills the program.
func (p *Plugin) RunModel(ctx context.Context, prompt bub.Prompt) (string, error) {
	cmd := exec.CommandContext(ctx, p.cfg.Command[0], p.cfg.Command[1:]...)
	cmd.Dir, cmd.Env = p.host.Workspace(), p.host.Settings().Environ() // Without the agent's secrets.
	cmd.Stdin = strings.NewReader(prompt.String())
	answer, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w", p.cfg.Command[0], err)
	}
	return strings.TrimSpace(string(answer)), nil
}
