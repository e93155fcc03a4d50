package chat

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// The limits on the history that is shown when a session is resumed.
const (
	maxResumedExchanges  = 3
	maxResumedReplyLines = 20
)

// A sessionSelection holds the flags that select a session other than by its ID.
type sessionSelection struct {
	isNew, isResumed bool
	// sessionOrTape is the argument of --resume. If it is empty, the user picks a session.
	sessionOrTape string
}

// selectSession sets c.sessionID, unless a flag has. pick returns the index of the user's choice, or -1 to quit, in
// which case c.sessionID stays empty. It is nil if there is no terminal.
func (c *channel) selectSession(ctx context.Context, pick func([]sessions.Summary) int) error {
	if c.sessionID != "" {
		return nil
	}
	store, err := c.host.Tapes(ctx)
	if err != nil {
		return err
	}
	defaultID := sessions.GetDefaultID(store, c.host.Workspace(), defaultSession)
	var name string
	switch {
	case c.selection.isNew:
		c.sessionID = sessions.NewID(channelName, time.Now())
		return nil
	case !c.selection.isResumed:
		c.sessionID = defaultID
		return nil
	case c.selection.sessionOrTape != "":
		name, err = sessions.FindTape(ctx, store, c.host.Workspace(), c.selection.sessionOrTape)
	case pick == nil:
		return bub.Errorf(bub.ErrorInvalidInput, "--resume needs a terminal, or the session as an argument; 'tape sessions' lists them")
	default:
		name, err = c.pickTape(ctx, store, pick)
	}
	if err != nil || name == "" {
		return err
	}
	for _, id := range []bub.SessionID{defaultID, bub.SessionID(c.selection.sessionOrTape)} { // Python Bub's tapes have no label.
		if tape.Name(store, c.host.Workspace(), string(id)) == name {
			c.sessionID = id
			return nil
		}
	}
	c.sessionID, err = sessions.ImportTape(ctx, c.host, name)
	return err
}

// pickTape returns the tape that the user picks, or "". It offers the workspace's sessions, and those whose
// workspace no longer exists, since it may have been renamed to this one.
func (c *channel) pickTape(ctx context.Context, store tape.Store, pick func([]sessions.Summary) int) (string, error) {
	workspace := c.host.Workspace()
	summaries, err := sessions.List(ctx, store, workspace, func(s sessions.Summary) bool {
		if s.Workspace == workspace || s.Workspace == "" {
			return s.Workspace == workspace
		}
		_, err := os.Stat(s.Workspace)
		isCopied := func() bool {
			return sessions.ReadLabel(ctx, store, tape.Name(store, workspace, string(sessions.GetCopyID(s.TapeName)))).ID != ""
		}
		return errors.Is(err, fs.ErrNotExist) && !isCopied()
	})
	switch {
	case len(summaries) == 0 && err == nil:
		return "", bub.Errorf(bub.ErrorNotFound, "%s has no session to resume; 'tape sessions' lists those of every workspace", workspace)
	case len(summaries) == 0:
		return "", err
	case err != nil:
		c.log.Warn("failed to list every session", "error", err)
	}
	// The workspace's own sessions come first.
	var own, others []sessions.Summary
	for _, s := range summaries {
		if s.Workspace == workspace {
			own = append(own, s)
		} else {
			others = append(others, s)
		}
	}
	summaries = slices.Concat(own, others)
	if index := pick(summaries); index >= 0 {
		return summaries[index].TapeName, nil
	}
	return "", nil
}

// An exchange is a user's message and the last text that the model sent in response.
type exchange struct{ question, reply string }

// readLastExchanges returns at most maxResumedExchanges from the end of the session's context.
func (c *channel) readLastExchanges(ctx context.Context) (exchanges []exchange, err error) {
	store, err := c.host.Tapes(ctx)
	if err != nil {
		return nil, err
	}
	for m, err := range sessions.ReadMessages(ctx, store, tape.Name(store, c.host.Workspace(), string(c.sessionID)), tape.Query{FromLastAnchor: true}) {
		switch {
		case err != nil:
			return nil, err
		case m.Role == bub.RoleUser && !transcript.IsCommandReport(m):
			exchanges = append(exchanges[max(len(exchanges)-maxResumedExchanges+1, 0):], exchange{question: sessions.GetTypedText(m)})
		case m.Role == bub.RoleAssistant && len(m.Content) > 0 && len(exchanges) > 0:
			exchanges[len(exchanges)-1].reply = sessions.GetText(m)
		}
	}
	return exchanges, nil
}

// printLastExchanges prints the end of the session's conversation, if it has one.
func (t *terminal) printLastExchanges(ctx context.Context) {
	exchanges, err := t.readLastExchanges(ctx)
	if err != nil {
		t.feed.printNotice("Failed to read the session: " + err.Error())
	}
	for _, e := range exchanges {
		t.feed.printRows(func(width int) []styled.Line { return renderEcho(e.question, width) })
		t.feed.printRows(func(width int) []styled.Line {
			lines, omissionNote := truncateLines(e.reply, maxResumedReplyLines)
			rows := renderReply(&bub.Envelope{Content: strings.Join(lines, "\n")}, width)
			if omissionNote != "" {
				rows = append(rows, styled.Text(styled.Faint, omissionNote))
			}
			return rows
		})
	}
	if len(exchanges) > 0 {
		t.feed.printNotice("Resumed " + string(t.sessionID) + ". chat --new starts a new session.")
	}
}
