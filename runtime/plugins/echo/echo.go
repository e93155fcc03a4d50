// Package echo provides a model that returns its prompt, so that an agent runs without an API key.
package echo

import "github.com/bubgen/bubgen/runtime/bub"

// RunModel returns the text of prompt. Any model that is listed later takes precedence over it.
//
//bub:order last
func RunModel(prompt bub.Prompt) string { return prompt.String() }
