package agent

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

const (
	// commandEventName is the name of the tape event that the kernel writes for each comma command.
	commandEventName = "command"
	// maxUnseenCommands limits the commands that are sent with one message.
	maxUnseenCommands = 8
)

// An operatorCommand is the data of a command event.
type operatorCommand struct {
	Line       string `json:"raw"`
	Name       string `json:"name"`
	Output     string `json:"output"`
	IsFallback bool   `json:"fallback"`
}

// collectUnseenCommands returns the shell lines and undo commands that no message follows. commands is the result for
// the entries before entries.
func collectUnseenCommands(commands []operatorCommand, entries []tape.Entry) []operatorCommand {
	for i := range slices.Backward(entries) {
		if entries[i].Kind == tape.KindMessage {
			commands, entries = nil, entries[i+1:]
			break
		}
	}
	for _, e := range entries {
		if e.Kind != tape.KindEvent || e.Name() != commandEventName {
			continue
		}
		var event struct{ Data operatorCommand }
		if json.Unmarshal(e.Payload, &event) == nil && (event.Data.IsFallback || event.Data.Name == "undo") {
			commands = append(commands[max(0, len(commands)+1-maxUnseenCommands):], event.Data)
		}
	}
	return commands
}

// appendUnseenCommands adds the commands since the last message to the history, so that an operator's message can
// refer to them. A guest's turn does not receive them.
func (l *loop) appendUnseenCommands(ctx context.Context) error {
	if l.depth > 0 || !isOperator(l.state) {
		return nil
	}
	for _, c := range l.history.unseenCommands {
		text := transcript.FormatCommandReport(c.Line, l.spillIfTooLong(ctx, commandEventName, c.Output))
		if err := l.appendGeneratedMessage(ctx, text); err != nil {
			return err
		}
	}
	return nil
}
