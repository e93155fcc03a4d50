// Package team contributes to onboarding.
package team

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Config holds the plugin's settings.
type Config struct {
	// Name is the team that the agent works for.
	Name string `default:"everyone"`
}

// Plugin prompts for the team's name.
type Plugin struct{ cfg Config }

// New returns the plugin.
func New(cfg Config) *Plugin { return &Plugin{cfg} }

// OnboardConfig prompts for the name, and writes it to config.yml.
func (p *Plugin) OnboardConfig(ctx context.Context, settings bub.Settings, asker bub.Asker) error {
	name, err := asker.Ask(ctx, bub.Question{Title: "Which team is this agent for?", Default: p.cfg.Name})
	if err != nil {
		return err
	}
	return settings.Set("team.name", name)
}

// Greet returns the name of the agent's team.
//
//bub:command team
func (p *Plugin) Greet() string { return "I work for " + p.cfg.Name }
