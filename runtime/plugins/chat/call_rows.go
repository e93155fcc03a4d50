package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// The limits on the displayed lines of a call.
const (
	maxResultLines   = 3
	maxTailLines     = 10
	maxDiffLines     = 40
	maxStepLines     = 8
	maxExpandedLines = 2000
)

// commandArgument is the name of the argument that holds a command line, as in the bash tool.
const commandArgument = "cmd"

// A callRenderer lays out tool calls.
type callRenderer struct {
	width int
	// spinner is the icon of a running call. If it is empty, a call without a result has been stopped.
	spinner    string
	isExpanded bool
	// hasOmittedLines is set when any output is left out.
	hasOmittedLines bool
}

// renderCall renders a call's header, its subagent's steps, its diffs, and its output.
func (r *callRenderer) renderCall(state *callState) []styled.Line {
	rows, isCommand := r.renderHeader(state)
	nested := *r
	nested.width = max(r.width-2, 1)
	body := slices.Concat(nested.renderSteps(state.steps), nested.renderDiffs(state.diffs))
	switch result := state.result; {
	case result == nil:
		body = append(body, nested.renderOutput(state.output, maxTailLines, true)...)
	case isCommand || state.output != "":
		body = append(body, nested.renderOutput(result.Text, maxTailLines, true)...)
	case len(state.diffs) == 0:
		body = append(body, nested.renderOutput(result.Text, maxResultLines, false)...)
	}
	if state.result != nil && state.result.Err != nil {
		message, _ := truncateLines(state.result.Err.Error(), maxTailLines)
		for _, line := range message {
			body = append(body, styled.Text(styled.Red, previewFirstLine(line)).Wrap(nested.width)...)
		}
	}
	r.hasOmittedLines = nested.hasOmittedLines
	for _, row := range body {
		rows = append(rows, slices.Concat(styled.Text(styled.Plain, "  "), row))
	}
	return rows
}

// renderHeader renders a call's icon, name and arguments. They take one row, but a command line is never truncated.
func (r *callRenderer) renderHeader(state *callState) (rows []styled.Line, isCommand bool) {
	icon, suffix := styled.Text(styled.Green, "● "), ""
	switch result := state.result; {
	case result == nil && r.spinner != "":
		icon = styled.Text(styled.Magenta, r.spinner+" ")
	case result == nil:
		icon, suffix = styled.Text(styled.Faint, "○ "), " · stopped"
	case result.Err != nil:
		icon = styled.Text(styled.Red, "✗ ")
	}
	if elapsed := derefOrZero(state.result).Elapsed; elapsed >= time.Second {
		suffix = " · " + elapsed.Round(100*time.Millisecond).String()
	}
	header := icon.Add(styled.Bold, previewFirstLine(state.call.Name))
	command, arguments := formatArguments(state.call.Arguments)
	if command == "" {
		if len(state.diffs) > 0 {
			arguments = ""
		}
		header = header.Add(styled.Plain, arguments)
		for _, diff := range state.diffs {
			header = append(header, diff.renderSummary()...)
		}
		return []styled.Line{header.Truncate(r.width-styled.Text(styled.Faint, suffix).Width()).Add(styled.Faint, suffix)}, false
	}

	// A new line of the command has a solid margin, and a wrapped row a dashed one.
	lineMargin, wrapMargin := styled.Text(styled.Faint, "  │ "), styled.Text(styled.Faint, "  ┆ ")
	header = header.Add(styled.Plain, " ")
	lines := strings.Split(strings.TrimSpace(command), "\n")
	for i, line := range lines {
		if header = header.Add(styled.Plain, line); i == len(lines)-1 {
			header = header.Add(styled.Faint, arguments+suffix)
		}
		indent := min(len(wrapMargin), len(header))
		rows, header = append(rows, header[indent:].WrapWithPrefix(header[:indent], wrapMargin, r.width)...), slices.Clone(lineMargin)
	}
	return rows, true
}

// renderSteps renders the last calls of a subagent, and each earlier one that changed a file. Unless r is
// expanded, the output of a finished step is omitted.
func (r *callRenderer) renderSteps(steps callList) (rows []styled.Line) {
	omittedCount := 0
	for i, step := range steps {
		switch {
		case r.isExpanded, step.result == nil, len(step.diffs) > 0, len(step.steps) > 0:
			rows = append(rows, r.renderCall(step)...)
		case i < len(steps)-maxStepLines:
			omittedCount++
		default:
			header, _ := r.renderHeader(step)
			rows, r.hasOmittedLines = append(rows, header...), true
		}
	}
	return slices.Concat(r.renderOmission(omittedCount, "earlier calls"), rows)
}

// renderOutput renders limit lines from the start of text, or from its end if isTail is true.
func (r *callRenderer) renderOutput(text string, limit int, isTail bool) (rows []styled.Line) {
	if text = strings.Trim(text, "\r\n"); text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	omittedCount := r.countOmittedLines(len(lines), limit)
	if isTail {
		lines, rows = lines[omittedCount:], r.renderOmission(omittedCount, "earlier lines")
	} else {
		lines = lines[:len(lines)-omittedCount]
	}
	for _, line := range lines {
		line = strings.TrimRight(line, "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:] // A progress bar overwrites its line.
		rows = append(rows, r.fitLine(nil, styled.Faint, line, isTail)...)
	}
	if !isTail {
		rows = append(rows, r.renderOmission(omittedCount, "more lines")...)
	}
	return rows
}

// fitLine renders text after prefix. It truncates the row, unless isWrapped is true or r is expanded.
func (r *callRenderer) fitLine(prefix styled.Line, style styled.Style, text string, isWrapped bool) []styled.Line {
	limit := maxPreviewBytes
	if r.isExpanded {
		limit = maxExpandedLineBytes
	}
	if len(text) > limit {
		text, r.hasOmittedLines = strings.ToValidUTF8(text[:limit], "")+"…", true
	}
	margin := styled.Text(styled.Plain, styled.Spaces(prefix.Width()+1))
	row := prefix.Add(style, text)
	if isWrapped || r.isExpanded || row.Width() <= r.width {
		return breakLine(row, margin, r.width)
	}
	r.hasOmittedLines = true
	return []styled.Line{row.Truncate(r.width)}
}

// countOmittedLines returns how many of lineCount lines exceed limit. A single line is shown in place of its note.
func (r *callRenderer) countOmittedLines(lineCount, limit int) int {
	if r.isExpanded {
		limit = maxExpandedLines
	}
	if lineCount <= limit+1 {
		return 0
	}
	return lineCount - limit
}

// renderOmission renders the note that count items are omitted, or nothing if count is 0.
func (r *callRenderer) renderOmission(count int, items string) []styled.Line {
	if count == 0 {
		return nil
	}
	r.hasOmittedLines = true
	note := fmt.Sprintf("… %d %s", count, items)
	if !r.isExpanded {
		note += " · Ctrl-O expands"
	}
	return []styled.Line{styled.Text(styled.Faint|styled.Italic, note).Truncate(r.width)}
}

// formatArguments returns the commandArgument of the JSON object, and a prefix of its other members as
// " name=value" pairs.
func formatArguments(object json.RawMessage) (command, text string) {
	dec := json.NewDecoder(bytes.NewReader(object))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return "", " " + previewFirstLine(string(object))
	}
	for dec.More() {
		name, _ := dec.Token() // Decode returns the same error.
		var raw json.RawMessage
		if dec.Decode(&raw) != nil {
			return "", " " + previewFirstLine(string(object))
		}
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // A string loses its quotes; any other value stays JSON.
		if name == commandArgument {
			command = value
		} else if len(text) < maxPreviewBytes {
			text += fmt.Sprintf(" %s=%s", name, strings.ReplaceAll(value[:min(len(value), maxPreviewBytes)], "\n", "⏎"))
		}
	}
	return command, text
}
