package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kballard/go-shellquote"

	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/approval"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/tape"
)

// QuitCommand takes effect at admission. Its turn only returns a confirmation.
const QuitCommand = "quit"

// GetCommandLine returns the text after the comma if m is a comma command from an operator.
func GetCommandLine(m *bub.Envelope) (line string, ok bool) {
	if !m.Operator {
		return "", false
	}
	return m.Command()
}

// RunCommand runs the comma command line, and appends a command event to state.Tape.
func (x *Executor) RunCommand(ctx context.Context, state *bub.State, line string) (output string, err error) {
	if line == "" {
		return "", bub.Errorf(bub.ErrorInvalidInput, "missing command name after the comma; ,help lists the commands")
	}
	tools, err := x.Commands(ctx, state)
	if err != nil {
		return "", err
	}
	name, argumentText := line, ""
	if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
		name, argumentText = line[:i], line[i:]
	}
	result, isFallback := new(bub.ToolResult), false
	if call, err := parseCommand(tools, name, argumentText); err != nil {
		result.Err = err
	} else {
		isFallback = findTool(tools, call.Name).Fallback
		result = x.executeCall(bub.WithOperatorCommand(ctx, true), state, tools, call)
	}

	status, output := "ok", result.Text
	if result.Err != nil {
		status, output = "error", strings.TrimSpace(result.Err.Error()+"\n"+result.Text)
		result.Err = report.WithMessage(result.Err, output)
	}
	redact := x.Reporter.Redact
	event, err := tape.Event("command", commandEvent{
		Raw: redact(line), Name: redact(name), Status: status, ElapsedMS: result.Elapsed.Milliseconds(),
		Output: redact(output), Date: x.Now().UTC().Format(tape.DateLayout), IsFallback: isFallback,
	})
	if err == nil {
		err = state.Tape.Append(context.WithoutCancel(ctx), event)
	}
	return output, errors.Join(result.Err, err)
}

type commandEvent struct {
	Raw       string `json:"raw"`
	Name      string `json:"name"`
	Status    string `json:"status"`
	ElapsedMS int64  `json:"elapsed_ms"`
	Output    string `json:"output"`
	Date      string `json:"date"`
	// IsFallback is true if the fallback tool, which is usually the shell, ran the command.
	IsFallback bool `json:"fallback,omitempty"`
}

// parseCommand converts name and argumentText to a call of one of tools.
func parseCommand(tools []bub.Tool, name, argumentText string) (bub.ToolCall, error) {
	tool := findTool(tools, name)
	if tool == nil && approval.IsAnswerCommand(strings.ToLower(name)) { // An answer to a pending request takes effect at admission.
		return bub.ToolCall{}, bub.Errorf(bub.ErrorNotFound, "no such approval request is pending; it may have been answered or have expired")
	}
	if tool == nil {
		return newFallbackCall(tools, name, name+argumentText)
	}
	s, err := schema.Parse(tool.Schema)
	if err != nil {
		return bub.ToolCall{}, err
	}
	words, err := shellquote.Split(strings.ReplaceAll(argumentText, "\r\n", "\n"))
	if err != nil {
		return bub.ToolCall{}, bub.Errorf(bub.ErrorInvalidInput, ",%s: unterminated quote or trailing backslash", name)
	}
	arguments, err := s.FromWords(words)
	if err != nil {
		return bub.ToolCall{}, bub.Errorf(bub.ErrorInvalidInput, "%w\nusage: %s", err, formatUsage(*tool))
	}
	return bub.ToolCall{Name: tool.Name, Arguments: arguments}, nil
}

// newFallbackCall returns a call of the fallback tool with line as its first argument.
func newFallbackCall(tools []bub.Tool, name, line string) (bub.ToolCall, error) {
	i := slices.IndexFunc(tools, func(t bub.Tool) bool { return t.Fallback })
	if i < 0 {
		return bub.ToolCall{}, newUnknownCommandError(name, tools)
	}
	s, err := schema.Parse(tools[i].Schema)
	if err != nil {
		return bub.ToolCall{}, err
	}
	if len(s.Properties) == 0 {
		return bub.ToolCall{}, fmt.Errorf("fallback tool %s has no parameter for the command line", tools[i].Name)
	}
	arguments, err := bub.JSONResult(map[string]string{s.Properties[0].Name: line}, nil)
	return bub.ToolCall{Name: tools[i].Name, Arguments: json.RawMessage(arguments)}, err
}

// Commands implements [bub.ServerHost]. It returns the built-in commands, followed by every tool with another name.
func (x *Executor) Commands(ctx context.Context, state *bub.State) (tools []bub.Tool, err error) {
	type helpArgs struct {
		Name string `json:"name"`
	}
	builtIn := []bub.Tool{
		bub.Bind(bub.Tool{
			Name: "help", Description: "List the commands, or describe one.", Command: true,
			Schema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string","description":"The command to describe."}}}`),
		}, func(_ context.Context, _ *bub.State, in helpArgs) (string, error) { return formatHelp(tools, in.Name) }),
		bub.Bind(bub.Tool{
			Name: QuitCommand, Description: "Stop this session's running turn, and drop its queued messages.", Command: true,
			Schema: json.RawMessage(`{"type":"object","properties":{}}`),
		}, func(context.Context, *bub.State, struct{}) (string, error) { return "Stopped.", nil }),
	}
	provided, err := x.collectTools(ctx, state)
	tools = slices.Concat(builtIn, slices.DeleteFunc(provided, func(t bub.Tool) bool { return findTool(builtIn, t.Name) != nil }))
	return tools, err
}
