package approval

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/runtime/bub"
)

// maxRequestBytes bounds the arguments and the preview of a request. A longer one is refused, never truncated.
const maxRequestBytes = 1 << 20

// formatRequest returns [bub.ApprovalRequest.Text]. Every line of a value starts with a margin, so that a value
// cannot imitate the request's own lines.
func formatRequest(call bub.ToolCall, preview string, redact func(string) string) (string, error) {
	if size := len(call.Arguments) + len(preview); size > maxRequestBytes {
		return "", bub.Errorf(bub.ErrorInvalidInput, "denied: this call needs approval, but is %d bytes, limit is %d; split it into smaller calls", size, maxRequestBytes)
	}
	arguments, err := decodeArguments(call.Arguments)
	if err != nil {
		return "", bub.Errorf(bub.ErrorInvalidInput, "this call needs approval, but its arguments are not one valid JSON object: %w", err)
	}
	var text strings.Builder
	writeLine := func(prefix, content string) { text.WriteString(prefix + escapeInvisible(content) + "\n") }
	writeBlock := func(content string) {
		for line := range strings.SplitSeq(redact(content), "\n") {
			writeLine("  │ ", line)
		}
	}
	writeLine("Approval needed: ", call.Name)
	for _, reason := range call.ApprovalReasons {
		writeLine("Reason: ", redact(reason))
	}
	for _, a := range arguments {
		writeLine("  ", fmt.Sprintf("%+q:", redact(a.name)))
		writeBlock(a.value)
	}
	if preview != "" {
		writeLine("Preview:", "")
		writeBlock(strings.TrimSuffix(preview, "\n"))
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}

// An argument is a member of a call's arguments. value is a string's content, or else JSON.
type argument struct{ name, value string }

// decodeArguments returns the members of object in order. It rejects duplicate names, since tools may differ on
// which one applies.
func decodeArguments(object jsontext.Value) (arguments []argument, err error) {
	if object = bytes.Clone(bytes.TrimSpace(object)); len(object) == 0 || string(object) == "null" {
		return nil, nil
	}
	if err := object.Format(); err != nil { // This also decodes escapes such as \u0072 in nested strings.
		return nil, err
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(object))
	if start, _ := decoder.ReadToken(); start.Kind() != '{' {
		return nil, fmt.Errorf("found %v", start.Kind())
	}
	for decoder.PeekKind() == '"' { // object is valid, so no read fails.
		name, _ := decoder.ReadToken()
		a := argument{name: name.String()}
		value, _ := decoder.ReadValue()
		if value.Kind() == '"' {
			value, _ = jsontext.AppendUnquote(nil, value)
		}
		a.value = string(value)
		arguments = append(arguments, a)
	}
	return arguments, nil
}

// escapeInvisible replaces each character of line that is invisible or changes the display, except a tab, with its
// code point, as in ⟨U+001B⟩. The opening bracket is escaped too, so that the result is unambiguous.
func escapeInvisible(line string) string {
	var text strings.Builder
	for _, r := range line {
		if r == '⟨' || r != '\t' && !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			fmt.Fprintf(&text, "⟨%U⟩", r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}
