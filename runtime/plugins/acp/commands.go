package acp

import (
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

func (s *session) hasCommand(name string) bool {
	return slices.ContainsFunc(s.commands, func(t bub.Tool) bool { return t.Name == name })
}

// isSlashCommand reports whether the client offers t in its menu of slash commands.
func isSlashCommand(t bub.Tool) bool { return t.Command || strings.HasPrefix(t.Name, "tape.") }

func (s *session) announceCommands() {
	update := new(sdk.SessionAvailableCommandsUpdate)
	for _, t := range s.commands {
		if isSlashCommand(t) {
			update.AvailableCommands = append(update.AvailableCommands, sdk.AvailableCommand{Name: t.Name, Description: t.Description})
		}
	}
	s.sendUpdate(sdk.SessionUpdate{AvailableCommandsUpdate: update})
}

// convertSlashCommand returns text as a comma command if it starts with a slash command, and otherwise unchanged.
func (s *session) convertSlashCommand(text string) string {
	line, hasSlash := strings.CutPrefix(strings.TrimSpace(text), "/")
	name, _, _ := strings.Cut(line, " ")
	if hasSlash && slices.ContainsFunc(s.commands, func(t bub.Tool) bool { return t.Name == name && isSlashCommand(t) }) {
		return "," + line
	}
	return text
}
