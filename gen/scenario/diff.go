package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// maxDiffLines is the length at which a diff is truncated.
const maxDiffLines = 24

// diffRequests returns the sentences and schema lines that differ, under the name of each part of the request.
func diffRequests(recorded, actual protocol.Request) string {
	names, recordedParts := splitRequest(recorded)
	actualNames, actualParts := splitRequest(actual)
	for _, name := range actualNames {
		if _, isShared := recordedParts[name]; !isShared {
			names = append(names, name)
		}
	}
	var lines []string
	for _, name := range names {
		before, wasSent := recordedParts[name]
		switch after, isSent := actualParts[name]; {
		case wasSent && isSent && before == after:
		case !isSent:
			lines = append(lines, "- "+name)
		case !wasSent:
			lines = append(lines, "+ "+name)
		default:
			lines = slices.Concat(lines, []string{name + ":"}, diffSentences(before, after))
		}
	}
	if len(lines) > maxDiffLines {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("(%d more lines)", len(lines)-maxDiffLines))
	}
	if len(lines) == 0 {
		return "the order of the tools or the layout of a schema has changed"
	}
	return strings.Join(lines, "\n")
}

// splitRequest returns the names of the parts of r in order, and the text of each.
func splitRequest(r protocol.Request) (names []string, parts map[string]string) {
	parts = map[string]string{}
	addPart := func(name, text string) { names, parts[name] = append(names, name), text }
	addPart("model", r.Model)
	addPart("options", r.Options)
	addPart("system prompt", r.System)
	for _, tool := range r.Tools {
		var schema bytes.Buffer
		if json.Indent(&schema, []byte(tool.Schema), "", "") != nil {
			schema.WriteString(tool.Schema)
		}
		addPart("tool "+tool.Name, tool.Description+"\n"+schema.String())
	}
	for i, message := range r.Messages {
		lines := []string{message.Text}
		for _, call := range message.Calls {
			lines = append(lines, call.Name+" "+call.Arguments)
		}
		addPart(fmt.Sprintf("message %d (%s)", i+1, message.Role), strings.Join(lines, "\n"))
	}
	return names, parts
}

// diffSentences returns the removed and added sentences of two texts that differ.
func diffSentences(before, after string) (lines []string) {
	sentenceEnd := regexp.MustCompile(`([.!?]) +|([。！？])`)
	splitSentences := func(text string) []byte { return []byte(sentenceEnd.ReplaceAllString(text, "$1$2\n") + "\n") }
	_, hunks, _ := strings.Cut(string(diff.Diff("recorded", splitSentences(before), "actual", splitSentences(after))), "\n@@")
	for line := range strings.Lines(hunks) {
		if sentence := strings.TrimSuffix(line[1:], "\n"); (line[0] == '-' || line[0] == '+') && strings.TrimSpace(sentence) != "" {
			lines = append(lines, line[:1]+" "+truncateText(strings.ReplaceAll(sentence, "\r", `\r`)))
		}
	}
	if lines == nil {
		return []string{"(only white space differs)"}
	}
	return lines
}
