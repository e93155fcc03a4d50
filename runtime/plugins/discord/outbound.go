package discord

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	maxTextLength = 2000
	// typingInterval is the refresh interval of the typing indicator, which expires after 10 seconds.
	typingInterval = 8 * time.Second
	// suppressEmbeds stops Discord from fetching links, whose query could leak data after a prompt injection.
	suppressEmbeds = 1 << 2
)

// A messageRequest is the request body that creates or edits a message.
type messageRequest struct {
	Content string `json:"content"`
	Flags   int    `json:"flags"`
	// Mentions is empty, so that neither @everyone nor a reply notifies anyone.
	Mentions struct {
		Parse       [0]string `json:"parse"`
		RepliedUser bool      `json:"replied_user"`
	} `json:"allowed_mentions"`
	Reference *messageReference `json:"message_reference,omitempty"`
	// Nonce makes a request that is retried after a timeout idempotent.
	Nonce        string `json:"nonce,omitempty"`
	EnforceNonce bool   `json:"enforce_nonce,omitempty"`
}

type messageReference struct {
	Message   string `json:"message_id"`
	MustExist bool   `json:"fail_if_not_exists"`
}

// newMessageRequest returns a request that posts text, as a reply if replyToID is a Discord message ID.
func newMessageRequest(text, replyToID string) messageRequest {
	p := messageRequest{Content: text, Flags: suppressEmbeds, Nonce: rand.Text()[:25], EnforceNonce: true}
	if isID(replyToID) {
		p.Reference = &messageReference{Message: replyToID}
	}
	return p
}

func newEditBody(text string) channel.Body {
	return channel.JSON(messageRequest{Content: text, Flags: suppressEmbeds})
}

func formatMessagesPath(chat string) string { return "/channels/" + chat + "/messages" }

func (b *bot) Send(ctx context.Context, m *bub.Envelope) error {
	preview := b.End(m)
	if err := b.Configured(); err != nil {
		return err
	}
	if !isID(m.ChatID) {
		return bub.Errorf(bub.ErrorInvalidInput, "invalid chat ID %q: expected a Discord channel ID", m.ChatID)
	}
	text, files := channel.Outgoing(m)
	if m.Kind == bub.ReplyCommand && strings.ContainsAny(text, "\n*_`~|\\") {
		text = "```\n" + strings.ReplaceAll(strings.TrimRight(text, "\n"), "``", "`\u200b`\u200b") + "\n```"
	}
	texts, path := channel.Split(text, maxTextLength), formatMessagesPath(m.ChatID)
	return b.parts.Send(m, len(texts)+len(files), func(i int) error {
		switch {
		case i >= len(texts):
			fields := map[string]string{"payload_json": string(channel.JSON(newMessageRequest("", "")).Data)}
			return b.api.callWithRetry(ctx, http.MethodPost, path, channel.Form(fields, "files[0]", files[i-len(texts)]), nil)
		case i > 0:
			return b.api.callWithRetry(ctx, http.MethodPost, path, channel.JSON(newMessageRequest(texts[i], "")), nil)
		case preview != "":
			err := b.api.callWithRetry(ctx, http.MethodPatch, path+"/"+preview, newEditBody(texts[0]), nil)
			if bub.KindOf(err) != bub.ErrorInvalidInput { // The preview may have been deleted.
				return err
			}
		}
		return b.api.callWithRetry(ctx, http.MethodPost, path, channel.JSON(newMessageRequest(texts[0], m.ReplyTo)), nil)
	})
}

func (b *bot) Typing(ctx context.Context, inbound *bub.Envelope) {
	if isID(inbound.ChatID) {
		channel.KeepTyping(ctx, typingInterval, func() error {
			return b.api.callOnce(ctx, http.MethodPost, "/channels/"+inbound.ChatID+"/typing", channel.Body{}, nil)
		})
	}
}

// showPreview posts text as a new message if id is empty, and otherwise edits message id.
func (b *bot) showPreview(ctx context.Context, inbound *bub.Envelope, id, text string) (string, error) {
	if !isID(inbound.ChatID) {
		return "", errors.ErrUnsupported
	}
	path := formatMessagesPath(inbound.ChatID)
	if id != "" {
		return id, b.api.callOnce(ctx, http.MethodPatch, path+"/"+id, newEditBody(text), nil)
	}
	var posted message
	err := b.api.callOnce(ctx, http.MethodPost, path, channel.JSON(newMessageRequest(text, inbound.ID)), &posted)
	return posted.ID, err
}
