package wechat

import (
	"context"
	"time"
	"uuid"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	maxTextLength  = 2000
	typingInterval = 5 * time.Second
	typingOn       = 1
	typingOff      = 2
)

func (b *bot) Send(ctx context.Context, m *bub.Envelope) error { return b.sendMessage(ctx, m) }

func (p *Plugin) sendMessage(ctx context.Context, m *bub.Envelope) error {
	a, token, err := p.prepareSend(ctx, m.ChatID)
	if err != nil {
		return err
	}
	text, files := channel.Outgoing(m)
	texts := channel.Split(text, maxTextLength)
	return p.parts.Send(m, len(texts)+len(files), func(i int) error {
		if i < len(texts) {
			return a.sendItem(ctx, m.ChatID, token, item{Type: itemText, Text: &payload{Text: texts[i]}})
		}
		it, err := a.uploadMedia(ctx, m.ChatID, files[i-len(texts)])
		if err != nil {
			return err
		}
		return a.sendItem(ctx, m.ChatID, token, it)
	})
}

// prepareSend returns the client and the context token that sending to userID requires.
func (p *Plugin) prepareSend(ctx context.Context, userID string) (a apiClient, contextToken string, err error) {
	if a, err = p.newAPIClient(); err != nil {
		return a, "", err
	}
	if contextToken, err = a.getContextTokenCursor(userID).Load(ctx); err == nil && contextToken == "" {
		err = bub.Errorf(bub.ErrorNotFound, "no context token for user %q: a WeChat bot can send only to users who have messaged it", userID)
	}
	return a, contextToken, err
}

func (a apiClient) sendItem(ctx context.Context, userID, contextToken string, it item) error {
	if err := a.sendLimiter.Wait(ctx, userID); err != nil {
		return err
	}
	var sent message
	// Retries reuse ClientID, so WeChat displays the message once.
	err := a.callWithRetry(ctx, "sendmessage", requestBody{Message: message{
		To: userID, ClientID: uuid.NewV4().String(), Type: messageTypeBot, State: stateFinished, ContextToken: contextToken, Items: []item{it},
	}}, &sent)
	a.saveRecentMessage(ctx, userID, sent.ID, []item{it})
	return err
}

func (b *bot) Typing(ctx context.Context, inbound *bub.Envelope) {
	a, token, err := b.prepareSend(ctx, inbound.ChatID)
	var config struct {
		Ticket string `json:"typing_ticket"`
	}
	if err == nil {
		err = a.callOnce(ctx, "getconfig", requestBody{TypingUserID: inbound.ChatID, ContextToken: token}, &config)
	}
	if err != nil || config.Ticket == "" {
		return
	}
	setTyping := func(ctx context.Context, status int) error {
		return a.callOnce(ctx, "sendtyping", requestBody{TypingUserID: inbound.ChatID, TypingTicket: config.Ticket, TypingStatus: status}, nil)
	}
	channel.KeepTyping(ctx, typingInterval, func() error { return setTyping(ctx, typingOn) })

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = setTyping(ctx, typingOff) // The typing indicator is best-effort.
}
