// Package chat provides the chat command and its cli channel: an interactive session with the agent in a terminal.
//
// It has its own terminal UI because bubbletea, bubbles and lipgloss v2 together add 2.1 MB to an agent's binary
// (measured with Go 1.26), and glamour with chroma's lexers and styles adds 14 ms to every start.
package chat

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	channelName   = "cli"
	defaultChatID = "local"
	// defaultSession is the session ID of Python Bub's chat, so that its sessions resume here.
	defaultSession = "cli_session"
	// maxMessageBytes limits the size of one typed, pasted or piped message.
	maxMessageBytes = 1 << 20
)

// Plugin provides the chat command and the cli channel.
type Plugin struct{ channel *channel }

// New returns the plugin.
func New(host bub.Host, hooks *bub.Hooks, log *slog.Logger) *Plugin {
	return &Plugin{&channel{
		host: host, hooks: hooks, log: log,
		chatID: defaultChatID,
		in:     os.Stdin, out: os.Stdout, errOut: os.Stderr,
	}}
}

// RegisterCLICommands adds the chat command.
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	c := p.channel
	cmd := &cobra.Command{
		Use:   "chat [--new | --resume [SESSION|TAPE]]",
		Short: "Chat with the agent in the terminal",
		Long: "Chat with the agent in the terminal. Input during a turn steers it. Type /help to list the keys and commands.\n\n" +
			"When input or output is not a terminal, each line is a message and the replies are plain text.",
		Args: func(cmd *cobra.Command, args []string) error {
			switch s := c.selection; {
			case s.isNew && s.isResumed, (s.isNew || s.isResumed) && c.sessionID != "":
				return errors.New("--new, --resume and --session-id cannot be combined")
			case s.isResumed:
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				c.selection.sessionOrTape = args[0]
			}
			c.in, c.out, c.errOut = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			c.result = make(chan error, 1)
			if err := c.host.Serve(cmd.Context(), channelName); err != nil {
				return err
			}
			select {
			case err := <-c.result:
				return err
			default: // Another plugin's cli channel has replaced this one.
				return nil
			}
		},
	}
	cmd.Flags().BoolVar(&c.runsPipedCommands, "commands", false, "run piped lines that start with a comma as commands")
	cmd.Flags().StringVar(&c.chatID, "chat-id", c.chatID, "chat ID of the messages")
	cmd.Flags().StringVar((*string)(&c.sessionID), "session-id", "", "ID of the session to start or resume (default: "+defaultSession+")")
	cmd.Flags().BoolVar(&c.selection.isNew, "new", false, "start a new session")
	cmd.Flags().BoolVar(&c.selection.isResumed, "resume", false, "resume the session that the argument names, or pick one from a list")
	root.AddCommand(cmd)
}

// ProvideChannels returns the cli channel.
//
//bub:provides cli
func (p *Plugin) ProvideChannels() []bub.Channel { return []bub.Channel{p.channel} }

// A frontEnd is a user interface of the chat: an interactive terminal, or pipes.
type frontEnd interface {
	// run returns when the user quits or ctx is done.
	run(ctx context.Context) error
	// deliverMessage displays an outbound message. It is safe for concurrent use, also before and after run.
	deliverMessage(ctx context.Context, message *bub.Envelope) error
}

// A channel is the cli channel.
type channel struct {
	host  bub.Host
	hooks *bub.Hooks
	log   *slog.Logger

	chatID    string
	selection sessionSelection
	// sessionID is set by its flag, or by selectSession before the first message.
	sessionID   bub.SessionID
	in          io.Reader
	out, errOut io.Writer
	// result receives the front end's error. It is nil unless the chat command started the channel.
	result chan error
	// runsPipedCommands allows comma commands when in is not a terminal.
	runsPipedCommands bool

	front atomic.Pointer[frontEnd]
}

func (c *channel) Name() string { return channelName }

// Run runs one interactive session. It always returns nil, so that the channel is not restarted.
func (c *channel) Run(ctx context.Context) error {
	var front frontEnd = &pipe{channel: c}
	if console, ok := findConsole(c.in, c.out, c.host.Settings().Getenv("TERM")); ok {
		front = newTerminal(c, console)
	}
	// front stays set after Run returns, to deliver the replies of turns that finish during shutdown.
	c.front.Store(&front)

	switch err := front.run(ctx); {
	case c.result != nil:
		c.result <- err
	case err != nil:
		c.log.Error("chat failed", "session", c.sessionID, "error", err)
	}
	return nil
}

// Send displays message. It does nothing unless Run has been called: other callers, such as the run command, use
// the same channel name and print replies themselves.
func (c *channel) Send(ctx context.Context, message *bub.Envelope) error {
	if front := c.front.Load(); front != nil {
		return (*front).deliverMessage(ctx, message)
	}
	return nil
}

// newMessage returns an inbound message with text as its content. The sender is an operator, because a user with
// terminal access can run the binary with any settings.
func (c *channel) newMessage(text string) *bub.Envelope {
	return &bub.Envelope{
		Channel: channelName, ChatID: c.chatID, SenderID: "human", SessionID: c.sessionID,
		Content: text, Operator: true,
	}
}

func isQuit(text string) bool { return text == ",quit" || text == ",exit" }
