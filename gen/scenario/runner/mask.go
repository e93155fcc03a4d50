package runner

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/runtime/bub"
)

// A masker replaces the text that differs between runs, and secrets, with placeholders.
type masker struct {
	redactors []func(string) string
	constants []string
	// toPlaceholder and fromPlaceholder hold pairs for [strings.NewReplacer].
	toPlaceholder, fromPlaceholder []string
	idCount                        int
	// idPattern matches the results of crypto/rand.Text, UUIDs, and the IDs of shell and schedule jobs.
	idPattern, timePattern *regexp.Regexp
	startTime              time.Time
}

func newMasker(dir string, constants []string) *masker {
	m := &masker{
		constants:   constants,
		idPattern:   regexp.MustCompile(`\b(?:[a-z2-7]{26}|[A-Z2-7]{26}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-f][0-9a-f]{7}|bash-[a-z2-7]{8})\b`),
		timePattern: regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)`),
		startTime:   time.Now(),
	}
	for _, name := range []string{protocol.WorkspaceDir, protocol.AgentHomeDir, protocol.UserHomeDir, protocol.TempDir, ""} {
		path, placeholder := filepath.Join(dir, name), "<"+name+"-dir>"
		if name == "" {
			placeholder = "<scenario-dir>"
		}
		m.addPlaceholder(filepath.ToSlash(path), placeholder) // This form is also valid in a JSON string on Windows.
		m.toPlaceholder = append(m.toPlaceholder, path, placeholder, strings.ReplaceAll(path, `\`, `\\`), placeholder)
	}
	return m
}

func (m *masker) addPlaceholder(text, placeholder string) {
	m.toPlaceholder, m.fromPlaceholder = append(m.toPlaceholder, text, placeholder), append(m.fromPlaceholder, placeholder, text)
}

// maskText masks the secrets, directories and registered IDs in text.
func (m *masker) maskText(text string) string {
	for _, redact := range m.redactors {
		text = redact(text)
	}
	return replacePairs(text, m.toPlaceholder)
}

// unmaskText replaces the placeholders of directories and IDs with their values in this run.
func (m *masker) unmaskText(text string) string { return replacePairs(text, m.fromPlaceholder) }

func replacePairs(text string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// maskRequestText is like maskText, and also masks each RFC 3339 time of the agent's clock or of this run.
func (m *masker) maskRequestText(text string) string {
	return m.timePattern.ReplaceAllStringFunc(m.maskText(text), func(match string) string {
		t, err := time.Parse(time.RFC3339, match)
		if err == nil && (t.Equal(getFixedTime()) || !t.Before(m.startTime.Add(-time.Minute)) && !t.After(time.Now())) {
			return "<now>"
		}
		return match
	})
}

// registerIDs numbers the IDs that first occur in a tool result of request. One that occurs earlier is a constant.
func (m *masker) registerIDs(request *bub.LLMRequest) {
	constants := append([]string{request.System}, m.constants...)
	for _, message := range request.Messages {
		text := message.Content.String()
		if message.Role != bub.RoleTool {
			constants = append(constants, text)
			continue
		}
		for _, id := range m.idPattern.FindAllString(m.maskText(text), -1) {
			isConstant := slices.ContainsFunc(constants, func(earlier string) bool { return strings.Contains(earlier, id) })
			if !isConstant && !slices.Contains(m.toPlaceholder, id) {
				m.idCount++
				m.addPlaceholder(id, fmt.Sprintf("<id-%d>", m.idCount))
			}
		}
	}
}

// maskRequest converts request to a form that is equal in every run. It omits call IDs, provider-specific data, and
// the output token limit, which depends on the length of the masked text.
func (m *masker) maskRequest(request *bub.LLMRequest) protocol.Request {
	m.registerIDs(request)
	system := strings.Replace(request.System, "\nOperating system: "+runtime.GOOS, "\nOperating system: <os>", 1)
	masked := protocol.Request{Model: request.Model, System: m.maskRequestText(system)}
	if request.ReasoningEffort != "" || len(request.Extra) > 0 {
		extra, _ := json.Marshal(request.Extra) // The provider reports a value that cannot be encoded.
		masked.Options = m.maskText(fmt.Sprintf("reasoning_effort: %s\ncompletion_args: %s", request.ReasoningEffort, extra))
	}
	for _, tool := range request.Tools {
		masked.Tools = append(masked.Tools, protocol.Tool{Name: tool.Name, Description: m.maskText(tool.Description), Schema: m.maskText(string(tool.Schema))})
	}
	for _, message := range request.Messages {
		masked.Messages = append(masked.Messages, convertMessage(message, m.maskRequestText))
	}
	return masked
}

// convertMessage applies mask to the text of message, and replaces each media part with its digest.
func convertMessage(message bub.Message, mask func(string) string) protocol.Message {
	convertText := func(text string) string { return strings.ToValidUTF8(mask(text), "\uFFFD") } // JSON preserves only valid UTF-8.
	converted := protocol.Message{Role: string(message.Role), Text: convertText(message.Content.String())}
	for _, part := range message.Content {
		if part.IsMedia() {
			converted.Text += fmt.Sprintf("\n<%s %x %s>", part.MIME, sha256.Sum256(part.Data), mask(part.URL))
		}
	}
	for _, call := range message.Calls {
		converted.Calls = append(converted.Calls, protocol.Call{Name: call.Name, Arguments: convertText(string(call.Arguments))})
	}
	return converted
}
