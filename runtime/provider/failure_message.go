package provider

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// maxMessageLength is the number of characters of a provider's message that an error includes.
const maxMessageLength = 400

// newUserError wraps f in the [bub.Error] and the [bub.ModelError] that rule specifies.
func (m *model) newUserError(f *Failure, rule failureRule) error {
	f.userMessage = m.formatMessage(rule.message, f)
	err := &bub.ModelError{Recovery: rule.recovery, Err: f}
	switch rule.recovery {
	case bub.RecoveryCompact:
		f.cause, err.ContextWindow = bub.ErrContextLength, f.parseContextWindow()
	case bub.RecoveryFeedback:
		err.Feedback = "[Your last response was discarded, and no tool ran: " + f.Message + "]"
		if f.failedGeneration != "" {
			err.Feedback += "\nIt began with: " + m.sanitizeMessage(f.failedGeneration)
		}
	default:
	}
	return &bub.Error{Kind: rule.kind, Err: err}
}

// formatMessage replaces the placeholders in template.
func (m *model) formatMessage(template string, f *Failure) string {
	e, detail := m.endpoint, f.Message
	if f.Status != 0 {
		detail = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", f.Status, detail), ": ")
	}
	var retryDelay time.Duration
	if f.retryDelay != nil {
		retryDelay = f.retryDelay.Round(time.Second)
	}
	return strings.NewReplacer(
		"{origin}", e.Provider+" at "+e.Base.Host,
		"{model}", strconv.Quote(e.Model),
		"{status}", strconv.Itoa(cmp.Or(f.Status, 200)),
		"{detail}", detail,
		"{auth_hint}", e.AuthErrorHint,
		"{base_vars}", m.formatBaseVars(e),
		"{model_var}", m.host.Brand().Var("MODEL"),
		"{stall_timeout}", m.stallTimeout.String(),
		"{retry_delay}", retryDelay.String(),
	).Replace(template)
}

// describesOverflow reports whether f is a known wording for a request that exceeds the context window.
func (f *Failure) describesOverflow() bool {
	return f.containsAny(
		"context_length", "context length", "context_window", "context window", "context limit", "context size",
		"prompt is too long", "prompt too long", "input is too long", "maximum prompt length", "maximum model length",
		"input token count", "input tokens exceed", "model token limit", "range of input length", "reduce the length of the messages",
	)
}

// parseContextWindow returns the token limit that the message of an overflow states, or 0.
func (f *Failure) parseContextWindow() int {
	pattern := regexp.MustCompile(`(?i)(?:maximum (?:context|prompt|model) length (?:is|of) |token limit:? |limit of |` +
		`context size \(|tokens allowed \(|length should be \[1, ?|\d(?: tokens)? > )(\d{3,9})\b|\b(\d{3,9}) maximum context length`)
	match := pattern.FindStringSubmatch(f.Message)
	if match == nil {
		return 0
	}
	limit, _ := strconv.Atoi(match[1] + match[2]) // One group is empty, and the other has at most nine digits.
	return limit
}

// sanitizeMessage returns message as one line of at most maxMessageLength characters, without secrets or control
// characters.
func (m *model) sanitizeMessage(message string) string {
	// A shorter key is a placeholder for a local server, and could match inside any word.
	if key := m.endpoint.Key.Reveal(); len(key) >= 8 {
		message = strings.ReplaceAll(message, key, settings.Masked)
	}
	words := strings.FieldsFunc(m.host.Settings().Redact(message), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return fmt.Sprintf("%.*s", maxMessageLength, strings.Join(words, " "))
}
