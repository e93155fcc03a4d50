package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/turnjson"
)

// consumeEvents adds events to the summary, prints notices to standard error, and prints the replies or, with
// --events, each event. If a notice marks the output as incomplete, it returns that notice's error at the end.
func (r *Run) consumeEvents(events bub.Stream) (incompleteErr error) {
	for e, err := range events {
		switch {
		case err != nil:
			return err
		case e.Kind == bub.EventNotice && e.Err != nil:
			incompleteErr = e.Err
		case e.Kind == bub.EventNotice:
			r.printNote(e.Text)
		}
		r.summary.addEvent(&r.message, e)
		if err := r.printEvent(e); err != nil {
			return fmt.Errorf("cannot print the reply: %w", err)
		}
	}
	return incompleteErr
}

func (r *Run) printEvent(e bub.Event) error {
	if r.flags.printsEvents {
		if payload := r.summary.converter.ToPayload(e); payload != nil {
			return r.printEventLine(e.Kind, payload)
		}
	} else if !r.flags.printsJSON && r.message.ValidateReply == nil {
		for _, reply := range e.Replies {
			if _, err := fmt.Fprintf(r.command.OutOrStdout(), "[%s:%s]\n%s\n", reply.Channel, reply.ChatID, reply.Content); err != nil {
				return err
			}
		}
		if e.Kind == bub.EventFinal && r.flags.isNewSession {
			r.printNote("to continue this session, pass --session-id " + string(r.summary.result.SessionID))
		}
	}
	return nil
}

func (r *Run) printEventLine(kind bub.EventKind, payload any) error {
	return json.NewEncoder(r.command.OutOrStdout()).Encode(struct {
		Event bub.EventKind `json:"event"`
		Data  any           `json:"data"`
	}{kind, payload})
}

// PrintOutcome prints the object of --json, or the last line of --events. commandErr is the error of the whole
// command line, so that a failure before the turn is printed too. It returns commandErr, or else its own error.
func (r *Run) PrintOutcome(commandErr error) error {
	if r.summary == nil && commandErr == nil || errors.Is(commandErr, ErrEnvFileApproved) || !r.flags.printsJSON && !r.flags.printsEvents {
		return commandErr
	}
	summary := cmp.Or(r.summary, new(turnSummary))
	var failure *turnjson.Error
	if commandErr != nil {
		failure = new(turnjson.NewFailure(commandErr, r.Settings.Redact).Error)
		failure.Final = false // The message has no ID with which to retry it.
		if _, isUsage := errors.AsType[UsageError](commandErr); isUsage {
			failure.Kind = bub.ErrorInvalidInput
		}
	}
	switch {
	case r.flags.printsJSON:
		return cmp.Or(commandErr, printJSON(r.command.OutOrStdout(), summary.toReport(failure)))
	case failure != nil:
		return cmp.Or(commandErr, r.printEventLine(bub.EventError, turnjson.Failure{Error: *failure}))
	case r.message.ValidateReply != nil:
		summary.result.Replies = []turnjson.Reply{{Content: summary.reply}}
	}
	return r.printEventLine(bub.EventFinal, summary.result)
}
