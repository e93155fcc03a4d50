package anthropic

import (
	"cmp"
	"encoding/json/jsontext"
	"regexp"
	"strings"

	"github.com/bubgen/bubgen/runtime/provider"
)

const (
	// defaultMaxTokens is used if Request.MaxTokens is 0, because the API requires max_tokens.
	defaultMaxTokens  = 16384
	minThinkingBudget = 1024
)

// messagesProtocol is the Messages API.
type messagesProtocol struct{}

func (messagesProtocol) Name() string               { return "messages" }
func (messagesProtocol) ValidCallID(id string) bool { return provider.IsIdentifier(id) }

type toolDefinition struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	InputSchema jsontext.Value `json:"input_schema"`
}

func (messagesProtocol) Encode(r *provider.Request) map[string]any {
	maxTokens := cmp.Or(r.MaxTokens, defaultMaxTokens)
	body := map[string]any{"model": r.Model, "max_tokens": maxTokens, "stream": true, "messages": buildMessages(r.Messages)}
	if system := appendText(nil, r.System); system != nil {
		setCacheBreakpoint(system) // The cached prefix includes the tools, which precede the system prompt.
		body["system"] = system
	}
	if len(r.Tools) > 0 {
		tools := make([]toolDefinition, len(r.Tools))
		for i, t := range r.Tools {
			tools[i] = toolDefinition{t.Name, t.Description, t.Schema}
		}
		body["tools"] = tools
	}

	switch {
	case r.Effort == "":
	case r.Effort == "none" && strings.Contains(r.Model, "claude-sonnet-5-5"): // It rejects "disabled".
		body["thinking"] = map[string]string{"type": "between_tools"}
	case r.Effort == "none" && !requiresThinking(r.Model):
		body["thinking"] = map[string]string{"type": "disabled"}
	case usesThinkingBudget(r.Model):
		eighths := cmp.Or(map[string]int{"minimal": 1, "low": 1, "medium": 2, "xhigh": 6, "max": 6}[r.Effort], 4)
		body["thinking"] = map[string]any{"type": "enabled", "budget_tokens": max(minThinkingBudget, maxTokens*eighths/8)}
	default:
		body["thinking"] = map[string]string{"type": "adaptive", "display": "summarized"}
		body["output_config"] = map[string]string{"effort": strings.NewReplacer("none", "low", "minimal", "low").Replace(r.Effort)}
	}
	return body
}

// requiresThinking reports whether model is known to reject every way of turning thinking off.
func requiresThinking(model string) bool {
	return regexp.MustCompile(`claude-(fable|mythos|opus-5-5)`).MatchString(model)
}

// usesThinkingBudget reports whether model predates adaptive thinking, which Claude 4.6 introduced.
func usesThinkingBudget(model string) bool {
	return regexp.MustCompile(`claude-(3|[a-z]+-4([-.][0-5])?($|[-@](\d{8}|latest)))`).MatchString(model)
}
