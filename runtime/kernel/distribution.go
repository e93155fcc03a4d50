// Package kernel is the entry point of generated code. It wires a [Distribution] to
// the command line, turn pipeline, tool executor and gateway, which its internal packages implement.
package kernel

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/toolpolicy"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/skill"
)

// A Distribution is a resolved manifest, as generated code passes it to the kernel.
type Distribution struct {
	Brand bub.Brand
	// Plugins are in the manifest's order.
	Plugins []Plugin
	// Hooks lists the hooks that have implementations, for the hooks command.
	Hooks []Hook
	// Baked holds the manifest's settings, each as JSON under its full name.
	Baked map[string]string
	// Locked names the settings that keep the manifest's value or their default.
	// The generator has expanded each locked section to individual keys.
	Locked []string
	// Tools is the manifest's tool policy.
	Tools ToolPolicy
	// Instructions is the text of the manifest's instructions files, which starts the system prompt.
	Instructions string
	// Skills are the built-in skills, sorted by name.
	Skills []skill.Skill
	// Wire reads the settings, constructs the plugins and assigns the hook tables.
	Wire func(*Wiring) error
}

// prependInstructions makes d.Instructions the first section that the SystemPrompt table of hooks returns.
func (d Distribution) prependInstructions(hooks *bub.Hooks) {
	if d.Instructions == "" {
		return
	}
	plugins := hooks.SystemPrompt
	hooks.SystemPrompt = func(ctx context.Context, args bub.PromptArgs) ([]string, error) {
		sections, err := plugins.Call(ctx, args)
		return append([]string{d.Instructions}, sections...), err
	}
}

// admitsOnlyTerminalMessages reports whether only chat and acp implement AdmitMessage. They skip every message
// that does not come from this process's standard input.
func (d Distribution) admitsOnlyTerminalMessages() bool {
	return slices.ContainsFunc(d.Hooks, func(h Hook) bool {
		return h.Name == "AdmitMessage" && !slices.ContainsFunc(h.Plugins, func(name string) bool {
			return name != "chat" && name != "acp" && name != "kernel"
		})
	})
}

// formatHooks returns one line per hook, with its plugins in call order.
func (d Distribution) formatHooks() string {
	var text strings.Builder
	for _, h := range d.Hooks {
		fmt.Fprintf(&text, "%s: %s\n", h.Name, strings.Join(h.Plugins, ", "))
	}
	return text.String()
}

// A ToolPolicy holds the patterns of the manifest's [tools] table.
type ToolPolicy = toolpolicy.Policy

// A Plugin is one entry of the manifest's list.
type Plugin struct {
	Name string
	// Package is the plugin's import path.
	Package string
}

// A Hook describes the call order of one hookspec.
type Hook struct {
	// Name is "plugin.Hook" for a hookspec that a plugin declares.
	Name string
	// Plugins implement the hook, in call order. "kernel" is the default implementation.
	Plugins []string
}
