package telegram

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// typingInterval is the refresh interval of the typing indicator, which expires after 5 seconds.
const typingInterval = 4 * time.Second

// A destination identifies the chat and topic of an outbound message.
type destination struct {
	Chat   int64 `json:"chat_id"`
	Thread int64 `json:"message_thread_id,omitempty"`
	// replyToID is the ID of the message to reply to, or 0.
	replyToID int64
}

// parseDestination returns the destination of a message in m's chat that replies to envelopeID. An envelopeID that
// is not from [message.formatEnvelopeID] is ignored, and the topic is then that of m's session.
func parseDestination(m *bub.Envelope, envelopeID string) (to destination, err error) {
	chatID := m.ChatID
	if to.Chat, err = strconv.ParseInt(chatID, 10, 64); err != nil {
		return to, bub.Errorf(bub.ErrorInvalidInput, "invalid chat ID %q: expected a Telegram chat ID", chatID)
	}
	messageID, thread, _ := strings.Cut(envelopeID, "@")
	if topic, ok := strings.CutPrefix(string(m.SessionID), formatTopicSessionPrefix(to.Chat)); ok && thread == "" {
		thread = topic
	}
	to.replyToID, _ = strconv.ParseInt(messageID, 10, 64)
	to.Thread, _ = strconv.ParseInt(thread, 10, 64)
	return to, nil
}

// messageParams holds the parameters of sendMessage, sendMessageDraft and sendChatAction.
type messageParams struct {
	destination
	formattedText
	Action  string `json:"action,omitzero"`
	DraftID int64  `json:"draft_id,omitzero"`
	Reply   struct {
		MessageID         int64 `json:"message_id"`
		AllowWithoutReply bool  `json:"allow_sending_without_reply"`
	} `json:"reply_parameters,omitzero"`
	Preview struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options,omitzero"`
}

func (b *bot) Send(ctx context.Context, m *bub.Envelope) error {
	b.End(m)
	if err := b.Configured(); err != nil {
		return err
	}
	to, err := parseDestination(m, m.ReplyTo)
	if err != nil {
		return err
	}
	err = b.sendParts(ctx, to, m)
	if apiErr, ok := errors.AsType[*apiError](err); ok && apiErr.Parameters.MigrateTo != 0 {
		b.Log.Warn("group migrated to a supergroup; add the new ID to telegram.allow_chats", "old", to.Chat, "new", apiErr.Parameters.MigrateTo)
		return b.sendParts(ctx, destination{Chat: apiErr.Parameters.MigrateTo}, m)
	}
	return err
}

func (b *bot) sendParts(ctx context.Context, to destination, m *bub.Envelope) error {
	text, files := channel.Outgoing(m)
	texts := formatReply(text, m.Kind, maxTextLength)
	return b.parts.Send(m, len(texts)+len(files), func(i int) error {
		if i > 0 {
			to.replyToID = 0
		}
		if i < len(texts) {
			return b.sendText(ctx, to, texts[i])
		}
		fields := map[string]string{"chat_id": fmt.Sprint(to.Chat)}
		if to.Thread != 0 {
			fields["message_thread_id"] = fmt.Sprint(to.Thread)
		}
		return b.api.postMessage(ctx, "sendDocument", to.Chat, channel.Form(fields, "document", files[i-len(texts)]))
	})
}

func (b *bot) sendText(ctx context.Context, to destination, text formattedText) error {
	params := messageParams{destination: to, formattedText: text}
	// Telegram fetches a previewed link, whose query could leak data after a prompt injection.
	params.Preview.Disabled = true
	if to.Chat < 0 && to.replyToID != 0 {
		params.Reply.MessageID, params.Reply.AllowWithoutReply = to.replyToID, true
	}
	err := b.api.postMessage(ctx, "sendMessage", to.Chat, channel.JSON(params))
	if apiErr, ok := errors.AsType[*apiError](err); ok && apiErr.Code == http.StatusBadRequest &&
		strings.Contains(strings.ToLower(apiErr.Description), "entit") {
		b.Log.Warn("Telegram rejected message entities; resending as plain text", "error", err)
		params.formattedText = formatPlainText(text.Text)
		return b.api.postMessage(ctx, "sendMessage", to.Chat, channel.JSON(params))
	}
	return err
}

func (b *bot) Typing(ctx context.Context, inbound *bub.Envelope) {
	to, err := parseDestination(inbound, inbound.ID)
	if err != nil {
		return
	}
	body := channel.JSON(messageParams{destination: to, Action: "typing"})
	channel.KeepTyping(ctx, typingInterval, func() error { return b.api.callOnce(ctx, "sendChatAction", body, nil) })
}

// showDraft displays text as a draft, which Telegram removes when the final message arrives.
func (b *bot) showDraft(ctx context.Context, inbound *bub.Envelope, _, text string) (string, error) {
	to, err := parseDestination(inbound, inbound.ID)
	parts := formatReply(text, bub.ReplyAnswer, maxTextLength)
	if err != nil || len(parts) == 0 {
		return "", err
	}
	if to.Chat < 0 {
		return "", errors.New("drafts are supported only in private chats")
	}
	params := messageParams{destination: to, formattedText: parts[0], DraftID: max(to.replyToID, 1)}
	return "", b.api.callOnce(ctx, "sendMessageDraft", channel.JSON(params), nil)
}
