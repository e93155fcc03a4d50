package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// The types of user-written messages.
const (
	typeDefault = 0
	typeReply   = 19
)

// isSystemType reports whether Discord documents messageType as one that no user writes.
func isSystemType(messageType int) bool {
	return messageType != typeDefault && messageType != typeReply && messageType <= 29 ||
		slices.Contains([]int{31, 32, 36, 37, 38, 39, 44, 46}, messageType)
}

// maxCachedChannels limits the size of the channel cache.
const maxCachedChannels = 4096

// The subset of Discord's API types that the channel reads.
type (
	user struct {
		ID         string `json:"id"`
		Username   string `json:"username"`
		GlobalName string `json:"global_name,omitempty"`
		Bot        bool   `json:"bot,omitempty"`
	}
	message struct {
		ID          string   `json:"id"`
		Type        int      `json:"type"`
		Channel     string   `json:"channel_id"`
		Guild       string   `json:"guild_id"`
		Webhook     string   `json:"webhook_id"`
		Author      user     `json:"author"`
		Content     string   `json:"content"`
		Mentions    []user   `json:"mentions"`
		ReplyTo     *message `json:"referenced_message"`
		Attachments []struct {
			Name string `json:"filename"`
			MIME string `json:"content_type"`
			Size int64  `json:"size"`
			URL  string `json:"url"`
		} `json:"attachments"`
		Forwards []struct {
			Message message `json:"message"`
		} `json:"message_snapshots"`
		MentionedRoles []string                              `json:"mention_roles"`
		Stickers       []struct{ Name string }               `json:"sticker_items"`
		Embeds         []struct{ Title, Description string } `json:"embeds"`
		Poll           *struct {
			Question struct{ Text string }
			Answers  []struct {
				Media struct{ Text string } `json:"poll_media"`
			}
		} `json:"poll"`
	}
	// A channelInfo describes a guild channel, a thread, or a direct message channel, whose Guild is empty.
	channelInfo struct {
		ID            string    `json:"id"`
		Guild         string    `json:"guild_id"`
		LastMessageID string    `json:"last_message_id"`
		Name          string    `json:"name"`
		Parent        string    `json:"parent_id"`
		Thread        *struct{} `json:"thread_metadata"`
	}
)

// formatContent returns m's text, followed by its stickers and poll. It is empty only if m has attachments.
func (m *message) formatContent() string {
	lines := []string{m.Content}
	for _, sticker := range m.Stickers {
		lines = append(lines, "[sticker "+sticker.Name+"]")
	}
	if m.Poll != nil {
		lines = append(lines, "[poll] "+m.Poll.Question.Text)
		for _, answer := range m.Poll.Answers {
			lines = append(lines, "- "+answer.Media.Text)
		}
	}
	if m.Content == "" { // Otherwise the embeds are previews of its links.
		for _, embed := range m.Embeds {
			lines = append(lines, "[embed] "+embed.Title, embed.Description)
		}
	}
	text := strings.TrimSpace(strings.Join(lines, "\n"))
	if m.Type != typeDefault && m.Type != typeReply || text == "" && len(m.Attachments) == 0 {
		return strings.TrimSpace(fmt.Sprintf("[unsupported message: type %d]\n%s", m.Type, text))
	}
	return text
}

// parseArrival converts m to an arrival. It returns nil for bot, webhook and system messages.
func (r *eventReader) parseArrival(ctx context.Context, m *message) (*channel.Arrival, error) {
	if m.Author.Bot || m.Webhook != "" || isSystemType(m.Type) {
		return nil, nil
	}
	forwarded, source := len(m.Forwards) > 0, m
	if forwarded {
		source = &m.Forwards[0].Message
	}
	m.Content, m.Attachments = source.formatContent(), source.Attachments
	roleMention, err := r.findBotRoleMention(ctx, m)
	if err != nil {
		return nil, err
	}
	chatInfo, err := r.getChannelInfo(ctx, m)
	if err != nil {
		return nil, err
	}
	facts := channel.Facts{Username: m.Author.Username, FullName: m.Author.GlobalName, Chat: chatInfo.Name, Forwarded: forwarded}
	if m.ReplyTo != nil {
		facts.Quoted = m.ReplyTo.Content
	}
	text, addressed := r.parseAddress(m, chatInfo, roleMention)
	a := &channel.Arrival{Username: m.Author.Username, Message: &bub.Envelope{
		ID: m.ID, Channel: name, ChatID: m.Channel, SenderID: m.Author.ID,
		Content: text, Context: facts.Context(), Ambient: !addressed, Literal: forwarded,
	}}
	if chatInfo.Thread != nil { // The parent of a channel that is not a thread is only a category.
		a.ParentChatID = chatInfo.Parent
	}
	for _, f := range m.Attachments {
		a.Attachments = append(a.Attachments, channel.Attachment{
			Kind: "file", Name: f.Name, MIME: f.MIME, Size: f.Size,
			Fetch: func(ctx context.Context) ([]byte, error) { return r.Client.Download(ctx, f.URL) },
		})
	}
	return a, nil
}

// parseAddress returns m's text without a leading mention or command prefix, and whether m addresses the agent.
// roleMention is the result of findBotRoleMention.
func (r *eventReader) parseAddress(m *message, chatInfo channelInfo, roleMention string) (text string, addressed bool) {
	brand, botID := r.Host.Brand().Name, r.session.BotUser.ID
	text, hasPrefix := channel.CutAddress(m.Content, r.cfg.CommandPrefix+brand, "<@"+botID+">", "<@!"+botID+">", roleMention)
	return cmp.Or(text, m.Content), hasPrefix || roleMention != "" || m.Guild == "" ||
		channel.Addresses(text, brand) ||
		m.ReplyTo != nil && m.ReplyTo.Author.ID == botID ||
		slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == botID }) ||
		chatInfo.Thread != nil && strings.HasPrefix(strings.ToLower(chatInfo.Name), strings.ToLower(brand)) && channel.Addresses(chatInfo.Name, brand)
}

// getChannelInfo returns m's channel from the cache or the API. A resumed session does not replay channel
// descriptions.
func (r *eventReader) getChannelInfo(ctx context.Context, m *message) (channelInfo, error) {
	chatInfo, cached := r.channelCache[m.Channel]
	if cached || m.Guild == "" {
		return chatInfo, nil
	}
	chatInfo, err := r.fetchChannelInfo(ctx, m.Channel)
	if err != nil && bub.KindOf(err) != bub.ErrorInvalidInput { // A 4xx status means that the channel is deleted or inaccessible.
		return chatInfo, err
	}
	if len(r.channelCache) >= maxCachedChannels {
		clear(r.channelCache)
	}
	r.channelCache[m.Channel] = chatInfo
	return chatInfo, nil
}

func (r *eventReader) fetchChannelInfo(ctx context.Context, chat string) (chatInfo channelInfo, err error) {
	err = r.api.callWithRetry(ctx, http.MethodGet, "/channels/"+chat, channel.Body{}, &chatInfo)
	return chatInfo, err
}
