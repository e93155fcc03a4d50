package scenario

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/internal/toolpolicy"
)

// An expectation is one condition in a [turn.expect] table.
type expectation struct {
	pos diag.Pos
	// check returns a description of the failure, or "" if trace meets the condition.
	check func(trace *protocol.TurnTrace) string
}

func (d *decoder) decodeExpectations(v *manifest.Value, t *turn) {
	decoders := keyDecoders{
		"called": func(v *manifest.Value) {
			var expected []string
			for _, name := range d.getStrings(v, "called") {
				d.addToolReference(name.Text, name.Pos)
				expected = append(expected, name.Text)
			}
			t.expectations = append(t.expectations, expectation{v.Key, func(trace *protocol.TurnTrace) string { return checkCalled(expected, trace) }})
		},
		"files": func(v *manifest.Value) {
			table := d.getTable(v, "files")
			for _, name := range v.Keys() {
				d.checkPath(name, table[name].Key)
				var expected *string
				if table[name].Data != false {
					expected = new(d.getString(table[name], "the content of a file, unless it is false,"))
				}
				t.Files = append(t.Files, name)
				t.expectations = append(t.expectations, expectation{table[name].Key, func(trace *protocol.TurnTrace) string { return checkFile(name, expected, trace) }})
			}
		},
	}
	for key, check := range map[string]func(string, *protocol.TurnTrace) string{
		"reply_contains": checkReplyContains, "reply_excludes": checkReplyExcludes, "reply_matches": checkReplyMatches,
		"prompt_contains": checkPromptContains, "prompt_excludes": checkPromptExcludes,
		"error_contains": checkErrorContains, "denied": checkDenied,
	} {
		decoders[key] = func(v *manifest.Value) {
			for _, entry := range d.getStrings(v, key) {
				switch key {
				case "denied":
					d.toolReferences = append(d.toolReferences, toolReference{StringValue: entry, isDenied: true})
				case "error_contains":
					t.expectsError = true
				case "reply_matches":
					if _, err := regexp.Compile(entry.Text); err != nil {
						d.addError(entry.Pos, "%v", err)
					}
				}
				t.expectations = append(t.expectations, expectation{entry.Pos, func(trace *protocol.TurnTrace) string { return check(entry.Text, trace) }})
			}
		}
	}
	d.decodeTable(v, "expect", decoders)
}

// describeFailure returns "" if isMet, and otherwise the formatted message.
func describeFailure(isMet bool, format string, args ...any) string {
	if isMet {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func checkReplyContains(text string, trace *protocol.TurnTrace) string {
	return describeFailure(strings.Contains(trace.Reply, text), "expected the reply to contain %q, got %q", text, truncateText(trace.Reply))
}

func checkReplyExcludes(text string, trace *protocol.TurnTrace) string {
	return describeFailure(!strings.Contains(trace.Reply, text), "expected the reply not to contain %q, got %q", text, truncateText(trace.Reply))
}

func checkReplyMatches(pattern string, trace *protocol.TurnTrace) string {
	return describeFailure(regexp.MustCompile(pattern).MatchString(trace.Reply), "expected the reply to match %q, got %q", pattern, truncateText(trace.Reply))
}

func checkErrorContains(text string, trace *protocol.TurnTrace) string {
	if trace.Error == "" {
		return fmt.Sprintf("expected the turn to fail with %q, but it succeeded", text)
	}
	return describeFailure(strings.Contains(trace.Error, text), "expected the error to contain %q, got %q", text, truncateText(trace.Error))
}

func hasPromptText(text string, trace *protocol.TurnTrace) bool {
	return slices.ContainsFunc(trace.Prompts, func(prompt string) bool { return strings.Contains(prompt, text) })
}

func checkPromptContains(text string, trace *protocol.TurnTrace) string {
	return describeFailure(hasPromptText(text, trace), "expected the model to be sent %q, but it is in no request (the turn sent %d)", text, len(trace.Prompts))
}

func checkPromptExcludes(text string, trace *protocol.TurnTrace) string {
	return describeFailure(!hasPromptText(text, trace), "expected the model not to be sent %q, but a request contains it", text)
}

func checkCalled(expected []string, trace *protocol.TurnTrace) string {
	var got []string
	for _, call := range trace.Calls {
		if call.HasRun {
			got = append(got, call.Name)
		}
	}
	return describeFailure(slices.Equal(got, expected), "expected the tools %q to run, got %q", expected, got)
}

func checkDenied(name string, trace *protocol.TurnTrace) string {
	isRequested := false
	for _, call := range trace.Calls {
		if toolpolicy.Matches(name, call.Name) { // An unavailable tool keeps the name that the model used.
			if isRequested = true; call.HasRun {
				return fmt.Sprintf("expected %s to be denied, but it ran", name)
			} else if call.IsInvalid {
				return fmt.Sprintf("expected %s to be denied, but it failed only because its arguments are invalid", name)
			}
		}
	}
	return describeFailure(isRequested, "expected %s to be denied, but it was not requested", name)
}

// checkFile compares the file name with expected, which is nil if the file must not exist.
func checkFile(name string, expected *string, trace *protocol.TurnTrace) string {
	got, exists := trace.Files[name]
	switch {
	case expected == nil:
		return describeFailure(!exists, "expected %s not to exist, but it contains %q", name, truncateText(got))
	case !exists:
		return fmt.Sprintf("expected %s to be %q, but it does not exist", name, truncateText(*expected))
	default:
		return describeFailure(got == *expected, "expected %s to be %q, got %q", name, truncateText(*expected), truncateText(got))
	}
}

// maxShownBytes is the length at which a report truncates a message, a result or a file.
const maxShownBytes = 1000

func truncateText(text string) string {
	if len(text) <= maxShownBytes {
		return text
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(text[:maxShownBytes], ""), len(text))
}
