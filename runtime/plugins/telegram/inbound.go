package telegram

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// parseArrival converts m to an arrival. It returns nil if m is nil, a chat event, or sent by a bot.
func (b *bot) parseArrival(m *message, botUser user) *channel.Arrival {
	if m == nil {
		return nil
	}
	from := m.From
	if m.FromChat != nil { // An anonymous administrator, or someone posting as a channel.
		from = user{ID: m.FromChat.ID, FirstName: m.FromChat.Title}
	}
	// Every message of a topic "replies" to the one that created it.
	if m.ReplyTo != nil && m.ReplyTo.TopicCreated != nil {
		m.ReplyTo = nil
	}
	text, addressed := b.parseAddress(m, botUser)
	attachments := b.listAttachments(m)
	if from.IsBot || text == "" && len(attachments) == 0 {
		return nil
	}
	facts := channel.Facts{
		Username: from.Username, FullName: from.getFullName(), Chat: m.Chat.Title,
		Forwarded: m.Forwarded != nil, Quoted: m.Quote.Text,
	}
	for _, e := range m.listEntities() {
		if e.URL != "" {
			facts.Links = append(facts.Links, e.URL)
		}
	}
	if m.ReplyTo != nil {
		facts.Quoted = cmp.Or(facts.Quoted, m.ReplyTo.getContent())
		if !strings.HasPrefix(text, ",") {
			attachments = append(attachments, b.listAttachments(m.ReplyTo)...)
		}
	}
	return &channel.Arrival{
		Username: from.Username, Attachments: attachments,
		Message: &bub.Envelope{
			ID: m.formatEnvelopeID(), Channel: name, ChatID: fmt.Sprint(m.Chat.ID), SenderID: fmt.Sprint(from.ID),
			SessionID: m.getSessionID(), Content: text, Context: facts.Context(), Ambient: !addressed,
			Literal: m.Forwarded != nil || m.ViaBot != nil, // The sender did not write the text.
		},
	}
}

// parseAddress returns m's text without a leading mention or command, and whether m addresses the agent.
func (b *bot) parseAddress(m *message, botUser user) (text string, addressed bool) {
	brand, mention := b.Host.Brand().Name, "@"+botUser.Username
	command := "/" + strings.ReplaceAll(brand, "-", "_")
	text, hasPrefix := channel.CutAddress(m.getContent(), command, command+mention, mention)
	if hasPrefix && text == "" {
		text = m.getContent()
	}
	return text, hasPrefix || m.Chat.Type == "private" ||
		m.ReplyTo != nil && m.ReplyTo.From.ID == botUser.ID ||
		channel.Addresses(text, brand, botUser.Username) ||
		slices.ContainsFunc(m.listEntities(), func(e entity) bool { return e.User != nil && e.User.ID == botUser.ID })
}

// getSessionID returns the session of m's topic. Outside a topic it returns "", which selects the chat's session.
func (m *message) getSessionID() bub.SessionID {
	if !m.InTopic {
		return ""
	}
	return bub.SessionID(fmt.Sprint(formatTopicSessionPrefix(m.Chat.ID), m.Thread))
}

func formatTopicSessionPrefix(chatID int64) string { return fmt.Sprintf("%s:%d:", name, chatID) }

// formatEnvelopeID includes the topic ID, because a reply carries only the ID of the message that it answers.
func (m *message) formatEnvelopeID() string {
	if m.InTopic {
		return fmt.Sprintf("%d@%d", m.ID, m.Thread)
	}
	return fmt.Sprint(m.ID)
}

func (b *bot) listAttachments(m *message) []channel.Attachment {
	found := b.listFiles(&m.mediaFiles)
	m.Rich.visitNodes(func(n *richNode) { found = append(found, b.listFiles(&n.mediaFiles)...) })
	return found
}

func (b *bot) listFiles(m *mediaFiles) (found []channel.Attachment) {
	add := func(kind, mediaType string, f *file) {
		if f != nil {
			found = append(found, channel.Attachment{
				Kind: kind, Name: f.Name, MIME: cmp.Or(f.MIME, mediaType), Size: f.Size,
				Fetch: func(ctx context.Context) ([]byte, error) { return b.api.downloadFile(ctx, f.ID) },
			})
		}
	}
	if len(m.Photo) > 0 {
		add("photo", "image/jpeg", &m.Photo[len(m.Photo)-1]) // The largest size is the last.
	}
	add("audio", "", m.Audio)
	add("voice", "audio/ogg", m.Voice)
	add("video", "video/mp4", cmp.Or(m.Video, m.VideoNote))
	add("file", "", m.Document)
	return found
}
