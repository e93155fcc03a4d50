package wechat

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// The message types, and the only message state that the channel uses.
const (
	messageTypeUser = 1
	messageTypeBot  = 2
	stateFinished   = 2
)

// The item types.
const (
	itemText  = 1
	itemImage = 2
	itemFile  = 4
	itemVideo = 5
)

// The subset of the API's types that the channel uses.
type (
	message struct {
		ID           messageID `json:"message_id,omitzero"`
		From         string    `json:"from_user_id"`
		To           string    `json:"to_user_id"`
		ClientID     string    `json:"client_id"`
		Type         int       `json:"message_type"`
		State        int       `json:"message_state"`
		ContextToken string    `json:"context_token"`
		Items        []item    `json:"item_list"`
	}
	item struct {
		Type  int       `json:"type"`
		Text  *payload  `json:"text_item,omitempty"`
		Image *payload  `json:"image_item,omitempty"`
		Voice *payload  `json:"voice_item,omitempty"`
		File  *payload  `json:"file_item,omitempty"`
		Video *payload  `json:"video_item,omitempty"`
		Quote *quote    `json:"ref_msg,omitempty"`
		ID    messageID `json:"msg_id,omitempty"`
	}
	// A payload is the content of an item. Each item type uses a subset of the fields.
	payload struct {
		Text      string   `json:"text,omitempty"`
		Media     media    `json:"media,omitzero"`
		HexKey    string   `json:"aeskey,omitempty"`
		Name      string   `json:"file_name,omitempty"`
		FileSize  byteSize `json:"len,omitempty"`
		ImageSize byteSize `json:"mid_size,omitempty"`
		VideoSize byteSize `json:"video_size,omitempty"`
	}
	// A byteSize is a JSON number or string; the API uses both. The channel sets it but never reads it.
	byteSize any
)

func (a apiClient) parseArrival(ctx context.Context, m message) (*channel.Arrival, error) {
	arrival := &channel.Arrival{Message: &bub.Envelope{ID: cmp.Or(string(m.ID), m.ClientID), Channel: name, ChatID: m.From, SenderID: m.From}}
	readItems := func(items []item) string {
		var lines []string
		for _, it := range items {
			lines = append(lines, it.getText())
			arrival.Attachments = append(arrival.Attachments, a.listAttachments(it)...)
		}
		return strings.TrimSpace(strings.Join(lines, "\n"))
	}
	text := readItems(m.Items)
	if text == "" && len(arrival.Attachments) == 0 {
		text = "[unsupported message: no content]"
	}
	var facts channel.Facts
	for _, it := range m.Items {
		// A voice transcript is never interpreted as a command.
		arrival.Message.Literal = arrival.Message.Literal || it.Voice != nil
		if it.Quote != nil {
			quoted, err := a.resolveQuote(ctx, m.From, it.Quote)
			if err != nil {
				return nil, err
			}
			facts.Quoted = strings.TrimSpace(it.Quote.Title + " " + readItems(quoted))
		}
	}
	arrival.Message.Content, arrival.Message.Context = text, facts.Context()
	return arrival, nil
}

func (it item) hasPayload() bool {
	return cmp.Or(it.Text, it.Image, it.Voice, it.File, it.Video) != nil
}

func (it item) getText() string {
	switch {
	case it.Text != nil:
		return it.Text.Text
	case it.Voice != nil: // The audio is SILK, which no model accepts.
		return cmp.Or(it.Voice.Text, "[voice, with no transcript]")
	case !it.hasPayload():
		return fmt.Sprintf("[unsupported item: type %d]", it.Type)
	default:
		return ""
	}
}

func (a apiClient) listAttachments(it item) (found []channel.Attachment) {
	add := func(kind string, p *payload) {
		if p != nil {
			found = append(found, channel.Attachment{
				Kind: kind, Name: p.Name, Fetch: func(ctx context.Context) ([]byte, error) { return a.downloadMedia(ctx, p) },
			})
		}
	}
	add("image", it.Image)
	add("file", it.File)
	add("video", it.Video)
	return found
}
