package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/inbound"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/routing"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/turnjson"
)

const defaultChatID = "local"

// Run implements the run command.
type Run struct {
	// RunTurn is [bub.Host.Run].
	RunTurn     func(context.Context, *bub.Envelope) bub.Stream
	Settings    bub.Settings
	ResolvePath func(string) string
	Now         func() time.Time

	command *cobra.Command
	flags   runFlags
	message bub.Envelope
	// summary is nil until the turn starts.
	summary *turnSummary
}

type runFlags struct {
	approvePatterns, attachmentPaths       []string
	model, schemaPath                      string
	printsJSON, printsEvents, isNewSession bool
}

// NewCommand returns the run command. Call [Run.PrintOutcome] after the command line has been executed.
func (r *Run) NewCommand() *cobra.Command {
	r.message.Operator = true
	r.command = &cobra.Command{
		Use:   "run MESSAGE",
		Short: "Answer one message",
		Long: `Answer one message, and print the replies. If MESSAGE is -, it is read from standard
input, and is always text for the model. Any other message that starts with a comma is a
command: try ,help.`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return errors.New("run needs a message, or - to read one from standard input")
			case len(args) > 1:
				return errors.New("run takes one message; put it in quotes")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, args []string) error { return r.runMessage(c, args[0]) },
	}
	flags, m := r.command.Flags(), &r.message
	flags.BoolVar(&r.flags.printsJSON, "json", false, "print one JSON object with the reply, the tool calls, the usage and any error")
	flags.BoolVar(&r.flags.printsEvents, "events", false, "print the turn's events as JSON lines")
	flags.StringVar(&r.flags.schemaPath, "schema", "", "require a reply that is valid against the JSON Schema in this `file`")
	flags.StringArrayVar(&r.flags.attachmentPaths, "attach", nil, "attach this text, image, audio or video `file`, or - for standard input; may be repeated")
	flags.StringVar(&r.flags.model, "model", "", "use this `provider:name` for the turn")
	flags.BoolVar(&r.flags.isNewSession, "new", false, "start a new session (the default with --json or --events)")
	flags.StringSliceVar(&r.flags.approvePatterns, "approve", nil, "approve the calls of the tools that match this `pattern`; may be repeated")
	flags.BoolVar(&m.Literal, "literal", false, "treat the message as text, even if it starts with a comma")
	flags.StringVar(&m.Channel, "channel", gateway.TerminalChannel, "the `name` of the channel that the message comes from")
	flags.StringVar(&m.ChatID, "chat-id", defaultChatID, "the `id` of the message's chat")
	flags.StringVar(&m.SenderID, "sender-id", "human", "the `id` of the message's sender")
	flags.StringVar((*string)(&m.SessionID), "session-id", "", "the `id` of the session (default: CHANNEL:CHAT-ID)")
	return r.command
}

func (r *Run) runMessage(c *cobra.Command, argument string) error {
	if r.flags.printsJSON && r.flags.printsEvents {
		return UsageError{errors.New("--json and --events cannot be combined")}
	}
	approver, err := newPatternApprover(r.flags.approvePatterns, c.ErrOrStderr())
	if err != nil {
		return err
	}
	if err := r.selectModel(); err != nil {
		return err
	}
	if err := r.selectSession(); err != nil {
		return err
	}
	if err := r.readInputs(argument); err != nil {
		return err
	}
	if r.countStdinUses(argument) == 0 && !r.warnAboutUnreadStdin() {
		defer r.warnAboutUnreadStdin() // The previous command of a pipeline may not have written yet.
	}

	r.summary = &turnSummary{converter: turnjson.Converter{Redact: r.Settings.Redact}}
	ctx := r.summary.meter.NewContext(bub.WithApprover(c.Context(), approver))
	events := r.RunTurn(routing.WithPrintedReplies(report.WithPrintedErrors(ctx)), &r.message)
	r.summary.result = turnjson.NewResult(inbound.DefaultSessionID(&r.message)) // RunTurn may have set the session.
	if err := r.consumeEvents(events); err != nil || r.message.ValidateReply == nil {
		return err
	}
	return r.finishSchemaReply()
}

// selectModel applies --model to the message.
func (r *Run) selectModel() error {
	configured, hasSetting := r.Settings.Get("model")
	switch provider, name, _ := strings.Cut(r.flags.model, ":"); {
	case !r.command.Flags().Changed("model"):
		return nil
	case provider == "" || name == "":
		return UsageError{fmt.Errorf("--model is %q, but must have the form provider:name", r.flags.model)}
	case !hasSetting:
		return UsageError{errors.New("--model needs the model setting, which this agent does not have")}
	case r.Settings.Locked("model") && r.flags.model != configured:
		return bub.Errorf(bub.ErrorConfig, "--model cannot be used, because the model is locked in this build")
	}
	r.message.Context = map[string]string{"model": r.flags.model}
	return nil
}

// selectSession applies --new. It is the default for JSON output, unless a flag names the session or the chat.
func (r *Run) selectSession() error {
	m, flags, isNew := &r.message, r.command.Flags(), r.flags.isNewSession
	if !flags.Changed("new") {
		isNew = (r.flags.printsJSON || r.flags.printsEvents) && m.SessionID == "" && !flags.Changed("chat-id")
	}
	if isNew && m.SessionID != "" {
		return UsageError{errors.New("--new and --session-id cannot be combined")}
	}
	if isNew {
		m.SessionID = sessions.NewID(m.Channel, r.Now())
	}
	return nil
}

// printNote prints text on standard error.
func (r *Run) printNote(text string) {
	fmt.Fprintf(r.command.ErrOrStderr(), "%s: %s\n", r.command.Root().Name(), text)
}
