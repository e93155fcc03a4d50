package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// A messageEvent is the subset of an Events API event that the channel reads.
type messageEvent struct {
	Type         string `json:"type"`
	Subtype      string `json:"subtype"`
	Timestamp    string `json:"ts"`
	ThreadID     string `json:"thread_ts"`
	ChannelID    string `json:"channel"`
	ChannelType  string `json:"channel_type"`
	UserID       string `json:"user"`
	ParentUserID string `json:"parent_user_id"`
	BotID        string `json:"bot_id"`
	Text         string `json:"text"`
	Files        []struct {
		Name string `json:"name"`
		MIME string `json:"mimetype"`
		Size int64  `json:"size"`
		URL  string `json:"url_private"`
	} `json:"files"`
	Attachments []struct {
		IsShare bool   `json:"is_share"`
		Text    string `json:"text"`
	} `json:"attachments"`
}

// isFromUser reports whether e is a new message that a person wrote, as opposed to an edit, a system message or
// an app's message.
func (e *messageEvent) isFromUser() bool {
	return e.Type == "message" && e.BotID == "" && e.UserID != "" && e.UserID != "USLACKBOT" &&
		slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message"}, e.Subtype)
}

// parseArrival converts e to an arrival. It returns nil for an event that cannot start a turn.
func (r *eventReader) parseArrival(e *messageEvent) *channel.Arrival {
	if !e.isFromUser() || e.UserID == r.botUserID {
		return nil
	}
	mention := "<@" + r.botUserID + ">"
	text, links := decodeText(strings.TrimSpace(strings.TrimPrefix(e.Text, mention)))
	facts := channel.Facts{Links: links}
	for _, attachment := range e.Attachments {
		if attachment.IsShare {
			facts.Quoted, _ = decodeText(attachment.Text)
		}
	}
	m := &bub.Envelope{ID: e.Timestamp, Channel: name, SenderID: e.UserID, Content: cmp.Or(text, e.Text), Context: facts.Context()}
	if m.Content == "" && len(e.Files) == 0 {
		if m.Content, m.Literal = facts.Quoted, true; m.Content == "" {
			return nil
		}
	}
	a := &channel.Arrival{Message: m, ParentChatID: e.ChannelID}
	for _, f := range e.Files {
		a.Attachments = append(a.Attachments, channel.Attachment{
			Kind: "file", Name: f.Name, MIME: f.MIME, Size: f.Size,
			Fetch: func(ctx context.Context) ([]byte, error) { return r.api.downloadFile(ctx, f.URL) },
		})
	}

	if e.ChannelType == "im" { // The threads of a direct conversation share its session.
		m.ChatID, m.SessionID = chatAddress{e.ChannelID, e.ThreadID}.String(), bub.SessionID(name+":"+e.ChannelID)
		return a
	}
	m.ChatID = chatAddress{e.ChannelID, cmp.Or(e.ThreadID, e.Timestamp)}.String()
	canChat, isOperator := r.door.Rights(a)
	isFollowUp := canChat && (e.ParentUserID == r.botUserID || r.threads.hasThread(m.ChatID))
	m.Ambient = !isFollowUp && !strings.Contains(e.Text, mention)
	if _, isCommand := m.Command(); m.Ambient && (!isCommand || !isOperator) {
		return nil
	}
	return a
}

// decodeText returns a message's text as its author typed it, and the targets of the links that have a label.
// Mentions keep Slack's notation, such as <@U123>.
func decodeText(encoded string) (text string, links []string) {
	unescape := strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace
	var decoded strings.Builder
	for {
		before, rest, _ := strings.Cut(encoded, "<")
		token, after, found := strings.Cut(rest, ">")
		if !found {
			return unescape(decoded.String() + encoded), links
		}
		decoded.WriteString(before)
		switch target, label, _ := strings.Cut(token, "|"); {
		case strings.IndexAny(target, "@#!") == 0:
			decoded.WriteString("<" + token + ">")
		case label == "":
			decoded.WriteString(target)
		default:
			decoded.WriteString(label)
			links = append(links, unescape(target))
		}
		encoded = after
	}
}
