package wechat

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/channel"
)

// maxRecentMessages is the number of messages per chat that are kept to resolve quotes.
const maxRecentMessages = 100

// A messageID is a 64-bit ID, which the API encodes as a number or a string.
type messageID string

func (id *messageID) UnmarshalJSON(data []byte) error {
	if text := string(data); text != "null" {
		*id = messageID(strings.Trim(text, `"`))
	}
	return nil
}

// A quote refers to an earlier message. Newer WeChat clients send only its ID.
type quote struct {
	Title    string    `json:"title"`
	Item     item      `json:"message_item"`
	ServerID messageID `json:"svr_id"`
}

// A recentMessage is the stored content of a message that a user may quote.
type recentMessage struct {
	ID    messageID `json:"id"`
	Items []item    `json:"items"`
}

func (a apiClient) getRecentMessageCursor(userID string) channel.Cursor[[]recentMessage] {
	return channel.Cursor[[]recentMessage]{Host: a.host, Key: a.getAccountKey("wechat.recent", "/"+userID)}
}

// saveRecentMessage stores items as the content of message id in userID's chat. It only logs an error, because
// the message must still be delivered, and only once.
func (a apiClient) saveRecentMessage(ctx context.Context, userID string, id messageID, items []item) {
	if id == "" {
		return
	}
	items = slices.Clone(items)
	for i := range items {
		if items[i].Quote = nil; items[i].Text != nil {
			text := []rune(a.host.Settings().Redact(items[i].Text.Text))
			items[i].Text = &payload{Text: string(text[:min(len(text), maxTextLength)])}
		}
	}
	a.recentMessagesMu.Lock()
	defer a.recentMessagesMu.Unlock()
	cursor := a.getRecentMessageCursor(userID)
	recent, err := cursor.Load(ctx)
	if err == nil {
		err = cursor.Save(ctx, append(recent[max(len(recent)+1-maxRecentMessages, 0):], recentMessage{id, items}))
	}
	if err != nil {
		a.log.Warn("failed to store message for quoting", "chat", userID, "error", err)
	}
}

// resolveQuote returns the items of the message in userID's chat that q refers to.
func (a apiClient) resolveQuote(ctx context.Context, userID string, q *quote) ([]item, error) {
	if q.Item.hasPayload() {
		return []item{q.Item}, nil
	}
	recent, err := a.getRecentMessageCursor(userID).Load(ctx)
	if i := slices.IndexFunc(recent, func(m recentMessage) bool { return m.ID == cmp.Or(q.ServerID, q.Item.ID) }); i >= 0 {
		return recent[i].Items, nil
	}
	return []item{{Text: &payload{Text: "[quoted message is not available]"}}}, err
}
