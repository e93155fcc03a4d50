package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A Request is a raw client request, and its parsed form, which is the same for all three APIs.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte

	Model  string
	System string
	// Messages excludes the system prompt. Each tool result is a message with the role "tool".
	Messages []Message
	// Tools holds the names of the declared tools.
	Tools []string
	// RejectionReason is the error that the server sent instead of a scripted reply, or "".
	RejectionReason string

	dialect string
}

// A Message is one turn of a request's conversation.
type Message struct {
	Role string
	// Text holds the text parts, joined by newlines.
	Text string
	// Media holds the API's type names of the other parts.
	Media  []string
	Calls  []Call
	CallID string
}

// APIKey returns the API key that the request carries.
func (r Request) APIKey() string {
	return cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// LastMessage returns the conversation's last message, or the zero Message.
func (r Request) LastMessage() Message {
	if len(r.Messages) == 0 {
		return Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

var (
	toolNamePattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

	errNotStreamed = errors.New("stream must be true")
)

// validateCommonRules checks the rules that all three APIs share.
func (r *Request) validateCommonRules() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a model and at least one message are required")
	}
	for i, name := range r.Tools {
		if !toolNamePattern.MatchString(name) || slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("tools[%d]: the name %q is repeated, or does not match %s", i, name, toolNamePattern)
		}
	}
	var pendingIDs []string
	for i, m := range r.Messages {
		if m.Role == "tool" {
			index := slices.Index(pendingIDs, m.CallID)
			if index < 0 {
				return fmt.Errorf("messages[%d]: the result for %q follows no call of that id", i, m.CallID)
			}
			pendingIDs = slices.Delete(pendingIDs, index, index+1)
			continue
		}
		if len(pendingIDs) > 0 {
			break
		}
		for _, call := range m.Calls {
			if call.ID == "" || slices.Contains(pendingIDs, call.ID) || !toolNamePattern.MatchString(call.Name) {
				return fmt.Errorf("messages[%d]: the call %q of %q needs an id of its own and a valid name", i, call.ID, call.Name)
			}
			pendingIDs = append(pendingIDs, call.ID)
		}
	}
	if len(pendingIDs) > 0 {
		return fmt.Errorf("these tool calls have no result: %s", strings.Join(pendingIDs, ", "))
	}
	return nil
}

// content is a message's content: a string, or a list of typed parts.
type content []part

// A part has the fields of every API's content parts.
type part struct {
	Type, Text string

	Thinking, Signature string
	ID, Name            string
	Input               json.RawMessage
	ToolUseID           string `json:"tool_use_id"`
	Content             content
	CacheControl        *struct{}               `json:"cache_control"`
	Audio               struct{ Format string } `json:"input_audio"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]part)(c))
}

func (c content) toMessage(role string) Message {
	m := Message{Role: role}
	var texts []string
	for _, p := range c {
		if strings.HasSuffix(p.Type, "text") {
			texts = append(texts, p.Text)
		} else {
			m.Media = append(m.Media, p.Type)
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m
}

// addMessage appends m to Messages or, for the system and developer roles, to System.
func (r *Request) addMessage(m Message) {
	switch {
	case m.Role != "system" && m.Role != "developer":
		r.Messages = append(r.Messages, m)
	case r.System == "":
		r.System = m.Text
	default:
		r.System += "\n" + m.Text
	}
}

func isObject(text string) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal([]byte(text), &fields) == nil && fields != nil
}
