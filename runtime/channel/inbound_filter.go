package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
)

const (
	// BusyRetryInterval is the delay between attempts to admit a message whose chat is busy.
	BusyRetryInterval = time.Second
	// admitTimeout is how long the admission of one message may block other chats.
	admitTimeout = time.Second
	// noticeTimeout limits the time to send a notice, during which its chat is blocked.
	noticeTimeout = 5 * time.Second
)

// An Arrival is an inbound message that has not been admitted yet.
type Arrival struct {
	// Message is complete except for Operator, Media and the authorization context, which the [Door] sets.
	Message *bub.Envelope
	// Username is the sender's username, if any. An [AllowList] may match it, so it must be unique within the
	// service, and never a display name.
	Username string
	// ParentChatID is the chat that contains Message.ChatID, such as a thread's channel. Listing the parent
	// authorizes both chats.
	ParentChatID string
	// Attachments are downloaded only if the sender is authorized.
	Attachments []Attachment
	// Position is the message's offset in the service's event stream. Only the channel reads it.
	Position int64

	// pendingResult receives the result of the admission in progress. It is nil if there is none.
	pendingResult chan error
}

// A Door authorizes a channel's inbound messages and passes them to the gateway.
type Door struct {
	allow  AllowList
	handle bub.MessageHandler
	send   func(context.Context, *bub.Envelope) error
	log    *slog.Logger

	senderNoticeLimiter, globalNoticeLimiter Limiter
}

// NewDoor returns a Door that calls handle for each message that allow authorizes. It calls send to notify a
// sender whose message is rejected or delayed.
func NewDoor(allow AllowList, handle bub.MessageHandler, send func(context.Context, *bub.Envelope) error, log *slog.Logger) *Door {
	return &Door{
		allow: allow, handle: handle, send: send, log: log,
		senderNoticeLimiter: Limiter{Interval: time.Minute},
		globalNoticeLimiter: Limiter{Interval: 2 * time.Second, Burst: 10},
	}
}

// Rights reports whether a's sender may chat, and whether the sender is an operator.
func (d *Door) Rights(a *Arrival) (canChat, isOperator bool) {
	return d.allow.getRoleWithParent(a.Message, a.Username, a.ParentChatID).getPermissions()
}

// Admit submits arrivals to the gateway in order. It returns the arrivals that the caller must submit again,
// because their chat is busy or a download or plugin is still running; these do not block other chats. Every other
// arrival is stored or permanently rejected, and may be acknowledged to the service. If err is not nil, none may
// be acknowledged.
func (d *Door) Admit(ctx context.Context, arrivals []*Arrival) (pending []*Arrival, err error) {
	blockedChats := map[string]bool{}
	for _, a := range arrivals {
		chat := a.Message.ChatID
		if blockedChats[chat] && a.pendingResult == nil && !isControlCommand(a.Message) {
			pending = append(pending, a)
			continue
		}
		switch err := d.tryAdmit(ctx, a); {
		case errors.Is(err, errAdmitPending), errors.Is(err, bub.ErrBusy):
			blockedChats[chat], pending = true, append(pending, a)
		case err != nil:
			return nil, err
		}
	}
	return pending, nil
}

// isControlCommand reports whether m is ",quit", ",approve" or ",deny", which act on its chat's running turn and so
// must not queue behind it.
func isControlCommand(m *bub.Envelope) bool {
	line, _ := m.Command()
	name, _, _ := strings.Cut(line, " ")
	return line == "quit" || name == "approve" || name == "deny"
}

var errAdmitPending = errors.New("message admission is still in progress")

// tryAdmit starts admitting a in a goroutine, unless one is already running, and returns its result. It returns
// errAdmitPending if the result is not ready within admitTimeout on the first call, or immediately on later calls.
func (d *Door) tryAdmit(ctx context.Context, a *Arrival) (err error) {
	if a.pendingResult == nil {
		result := make(chan error, 1)
		a.pendingResult = result
		go func() { result <- d.admitAndNotify(ctx, a) }()
		select {
		case err = <-result:
		case <-time.After(admitTimeout):
			return errAdmitPending
		}
	} else {
		select {
		case err = <-a.pendingResult:
		default:
			return errAdmitPending
		}
	}
	a.pendingResult = nil
	return err
}

// admitAndNotify calls authorizeAndHandle, converts a panic to an error, and notifies the sender if the chat is
// busy or the message is invalid.
func (d *Door) admitAndNotify(ctx context.Context, a *Arrival) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = hook.Recovered(v)
		}
	}()
	switch err = d.authorizeAndHandle(ctx, a); {
	case errors.Is(err, bub.ErrBusy):
		d.sendNotice(ctx, a, "The agent is busy: the message queue is full. Your message will be processed when there is capacity.")
	case bub.KindOf(err) == bub.ErrorInvalidInput:
		d.log.Warn("rejected invalid message", "chat", a.Message.ChatID, "error", err)
		d.sendNotice(ctx, a, err.Error())
		return nil
	}
	return err
}

// AdmitAll calls [Door.Admit] until no arrival is pending. It is for channels that cannot read ahead.
func (d *Door) AdmitAll(ctx context.Context, arrivals []*Arrival) (err error) {
	for {
		if arrivals, err = d.Admit(ctx, arrivals); len(arrivals) == 0 {
			return err
		}
		if err := Sleep(ctx, BusyRetryInterval); err != nil {
			return err
		}
	}
}

func (d *Door) authorizeAndHandle(ctx context.Context, a *Arrival) error {
	m := a.Message
	setAuthContext(m, a.Username, a.ParentChatID)
	role := d.allow.getSenderRole(m)
	if role == roleUnauthorized {
		if d.sendNotice(ctx, a, formatUnauthorizedNotice(a)) {
			d.log.Info("rejected sender: not in allow list", "sender", m.SenderID, "chat", m.ChatID)
		}
		return nil
	}
	m.Operator = role == roleOperator
	m.Literal = m.Literal || len(a.Attachments) > 0
	if line, ok := m.Command(); ok && m.Ambient {
		// An operator's ",help" needs no mention, but ", and so on" is ordinary text.
		m.Ambient = !m.Operator || line == "" || !strings.HasPrefix(strings.TrimSpace(m.Content)[1:], line)
		m.Literal = m.Ambient
	}
	downloadAttachments(ctx, d.log, m, a.Attachments)
	a.Attachments = nil
	if ctx.Err() != nil {
		return context.Cause(ctx) // The service redelivers the message with its media.
	}
	return d.handle(ctx, m)
}

func formatUnauthorizedNotice(a *Arrival) string {
	m := a.Message
	notice := fmt.Sprintf("You are not in the allow list. To authorize you, the agent's owner can add your id, %s, to %s.allow_users.", m.SenderID, m.Channel)
	if m.ChatID != m.SenderID {
		notice += fmt.Sprintf(" The id of this chat is %s.", m.ChatID)
	}
	if a.ParentChatID != "" && a.ParentChatID != m.ChatID {
		notice += fmt.Sprintf(" The id of its channel is %s.", a.ParentChatID)
	}
	return notice
}

// sendNotice replies to a with text, unless a is ambient or a notice rate limit is exceeded. The threads of a channel
// share one limit. It reports whether it attempted to send.
func (d *Door) sendNotice(ctx context.Context, a *Arrival, text string) bool {
	m := a.Message
	if m.Ambient || !d.senderNoticeLimiter.Allow(m.SenderID+" "+cmp.Or(a.ParentChatID, m.ChatID)) || !d.globalNoticeLimiter.Allow("") {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	notice := m.Reply(text)
	notice.Kind = bub.ReplyError
	if err := d.send(ctx, notice); err != nil {
		d.log.Warn("failed to send notice", "chat", m.ChatID, "error", err)
	}
	return true
}
