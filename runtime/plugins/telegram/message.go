package telegram

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The subset of the Bot API's types that the channel reads.
type (
	user struct {
		ID        int64  `json:"id"`
		IsBot     bool   `json:"is_bot"`
		Username  string `json:"username"`
		FirstName string `json:"first_name"`
		LastName  string `json:"last_name"`
	}
	chat struct {
		ID    int64  `json:"id"`
		Type  string `json:"type"`
		Title string `json:"title"`
	}
	file struct {
		ID   string `json:"file_id"`
		Name string `json:"file_name"`
		MIME string `json:"mime_type"`
		Size int64  `json:"file_size"`
	}
	mediaFiles struct {
		Photo     []file `json:"photo"`
		Audio     *file  `json:"audio"`
		Voice     *file  `json:"voice"`
		Video     *file  `json:"video"`
		VideoNote *file  `json:"video_note"`
		Document  *file  `json:"document"`
	}
	location struct {
		Latitude  float64 `json:"latitude"`
		Longitude float64 `json:"longitude"`
	}
	message struct {
		ID       int64    `json:"message_id"`
		Thread   int64    `json:"message_thread_id"`
		InTopic  bool     `json:"is_topic_message"`
		From     user     `json:"from"`
		FromChat *chat    `json:"sender_chat"`
		Chat     chat     `json:"chat"`
		ReplyTo  *message `json:"reply_to_message"`
		// Quote is the selected part of ReplyTo, or of a message in another chat.
		Quote formattedText `json:"quote"`

		Forwarded    *struct{} `json:"forward_origin"`
		ViaBot       *struct{} `json:"via_bot"`
		TopicCreated *struct{} `json:"forum_topic_created"`

		Text            string   `json:"text"`
		Caption         string   `json:"caption"`
		Entities        []entity `json:"entities"`
		CaptionEntities []entity `json:"caption_entities"`
		Rich            richList `json:"rich_message"`

		mediaFiles
		Sticker  *struct{ Emoji string }          `json:"sticker"`
		Location *location                        `json:"location"`
		Venue    *struct{ Title, Address string } `json:"venue"`
		Contact  *struct {
			user
			Phone string `json:"phone_number"`
		} `json:"contact"`
		Dice *struct {
			Emoji string
			Value int
		} `json:"dice"`
		Poll *struct {
			Question string
			Options  []formattedText
		} `json:"poll"`
		Checklist *struct {
			Title string
			Tasks []struct {
				Text        string
				CompletedAt int64 `json:"completion_date"`
			}
		} `json:"checklist"`

		// fieldNames lists the JSON object's keys, sorted.
		fieldNames []string
	}
)

// metadataFields lists the fields of a message that do not determine its kind.
const metadataFields = `message_id message_thread_id direct_messages_topic from sender_chat sender_boost_count
	sender_business_bot sender_tag date guest_query_id business_connection_id chat forward_origin forward_from
	forward_from_chat forward_from_message_id forward_signature forward_sender_name forward_date is_topic_message
	is_automatic_forward reply_to_message external_reply quote reply_to_story reply_to_checklist_task_id
	reply_to_poll_option_id via_bot guest_bot_caller_user guest_bot_caller_chat edit_date has_protected_content
	is_from_offline is_paid_post media_group_id author_signature paid_star_count entities link_preview_options
	suggested_post_info effect_id caption caption_entities show_caption_above_media has_media_spoiler reply_markup`

// servicePrefixes lists the prefixes of the fields that mark a chat event, which no user wrote.
const servicePrefixes = `new_chat_ left_chat_ delete_chat_ chat_owner_ chat_background_ group_chat_ supergroup_chat_
	channel_chat_ migrate_ pinned_message message_auto_delete_ forum_topic_ general_forum_topic_ video_chat_ voice_chat_
	boost_added write_access_allowed connected_website proximity_alert_ checklist_tasks_ poll_option_ giveaway_created
	giveaway_completed direct_message_price_ paid_message_price_ suggested_post_ managed_bot_`

func (m *message) UnmarshalJSON(data []byte) error {
	type plainMessage message
	var fields map[string]json.RawMessage
	err := cmp.Or(json.Unmarshal(data, (*plainMessage)(m)), json.Unmarshal(data, &fields))
	m.fieldNames = slices.Sorted(maps.Keys(fields))
	return ignoreTypeError(err)
}

// ignoreTypeError returns nil if err is about one field whose type has changed. The other fields are decoded, and
// the error would otherwise stop polling at that update.
func ignoreTypeError(err error) error {
	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil
	}
	return err
}

func (f *mediaFiles) hasFiles() bool {
	return len(f.Photo) > 0 || cmp.Or(f.Audio, f.Voice, f.Video, f.VideoNote, f.Document) != nil
}

func (l *location) formatText() string {
	return fmt.Sprintf("[location %v, %v]", l.Latitude, l.Longitude)
}

// getContent returns m as text. It is empty for a chat event, and for media without a caption.
func (m *message) getContent() string {
	switch {
	case m.Text != "":
		return m.Text
	case m.Rich != nil:
		return strings.TrimSpace(m.Rich.formatText("\n"))
	case m.hasFiles():
		return m.Caption
	case m.Sticker != nil:
		return "[" + strings.TrimSpace("sticker "+m.Sticker.Emoji) + "]"
	case m.Venue != nil && m.Location != nil:
		return fmt.Sprintf("[venue %s, %s] %s", m.Venue.Title, m.Venue.Address, m.Location.formatText())
	case m.Location != nil:
		return m.Location.formatText()
	case m.Contact != nil:
		return fmt.Sprintf("[contact %s, %s]", m.Contact.getFullName(), m.Contact.Phone)
	case m.Dice != nil:
		return fmt.Sprintf("[dice %s %d]", m.Dice.Emoji, m.Dice.Value)
	case m.Poll != nil:
		lines := []string{"[poll] " + m.Poll.Question}
		for _, option := range m.Poll.Options {
			lines = append(lines, "- "+option.Text)
		}
		return strings.Join(lines, "\n")
	case m.Checklist != nil:
		lines := []string{"[checklist] " + m.Checklist.Title}
		for _, task := range m.Checklist.Tasks {
			lines = append(lines, formatCheckbox(task.CompletedAt != 0)+task.Text)
		}
		return strings.Join(lines, "\n")
	default:
		return m.describeUnknownKind()
	}
}

// describeUnknownKind returns a label with the fields that hold m's content, or "" if m is a chat event.
func (m *message) describeUnknownKind() string {
	metadata := strings.Fields(metadataFields)
	names := slices.DeleteFunc(slices.Clone(m.fieldNames), func(name string) bool { return slices.Contains(metadata, name) })
	for prefix := range strings.FieldsSeq(servicePrefixes) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			return ""
		}
	}
	return strings.TrimSpace(fmt.Sprintf("[unsupported message: %s]\n%s", cmp.Or(strings.Join(names, ", "), "no content"), m.Caption))
}

// listEntities returns the entities of m's text or caption, or the links and mentions of its rich text.
func (m *message) listEntities() []entity {
	entities := slices.Concat(m.Entities, m.CaptionEntities)
	m.Rich.visitNodes(func(n *richNode) { entities = append(entities, entity{URL: n.URL, User: n.User}) })
	return entities
}

func (u user) getFullName() string { return strings.TrimSpace(u.FirstName + " " + u.LastName) }
