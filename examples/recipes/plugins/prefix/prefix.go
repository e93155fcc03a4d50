// Package prefix overrides the prompt.
package prefix

import "github.com/bubgen/bubgen/runtime/bub"

// BuildPrompt prefixes the message with the name of its channel.
func BuildPrompt(m *bub.Envelope) bub.Prompt {
	return append(bub.Text("[from "+m.Channel+"] "+m.Content), m.Media...)
}
