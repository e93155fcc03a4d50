package webhook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// instructionsPrefix starts the user message that replaces a caller's system message, because a caller must not
// change the brand's system prompt.
const instructionsPrefix = "Instructions from the calling application:"

// A completionRequest is the subset of a Chat Completions request that the webhook reads.
type completionRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	User          string `json:"user"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// These fields are read only to reject values that the agent cannot honor.
	ChoiceCount    int             `json:"n"`
	ToolChoice     json.RawMessage `json:"tool_choice"`
	ResponseFormat struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

func decodeCompletionRequest(data []byte) (in completionRequest, err error) {
	err = json.Unmarshal(data, &in)
	toolChoice := string(in.ToolChoice)
	switch typeErr, isTypeErr := errors.AsType[*json.UnmarshalTypeError](err); {
	case isTypeErr:
		return in, fmt.Errorf("invalid type for %q: got %s", cmp.Or(typeErr.Field, "the request body"), typeErr.Value)
	case err != nil:
		return in, fmt.Errorf("request body is not JSON: %w", err)
	case in.Model == "":
		return in, errors.New(`"model" is missing`)
	case len(in.Messages) == 0 || in.Messages[len(in.Messages)-1].Role != "user":
		return in, errors.New(`"messages" must end with a user message`)
	case in.ChoiceCount > 1:
		return in, errors.New(`"n" must be 1`)
	case toolChoice != "" && toolChoice != "null" && toolChoice != `"auto"` && toolChoice != `"none"`:
		return in, errors.New(`"tool_choice" cannot require a call: the agent calls only its own tools`)
	case cmp.Or(in.ResponseFormat.Type, "text") != "text":
		return in, errors.New(`"response_format" must have the type "text"`)
	}
	return in, checkID("user", in.User)
}

// convertMessages returns the request's messages, with redactSecrets applied to their text.
func (in *completionRequest) convertMessages(redactSecrets func(string) string) ([]bub.Message, error) {
	messages := make([]bub.Message, len(in.Messages))
	for i, m := range in.Messages {
		content, err := transcript.DecodeContent(m.Content)
		if err != nil {
			return nil, fmt.Errorf("invalid messages[%d].content: %w", i, err)
		}
		for j, part := range content {
			if part.URL != "" && !strings.HasPrefix(part.URL, "https://") && !strings.HasPrefix(part.URL, "http://") {
				return nil, fmt.Errorf("invalid messages[%d].content[%d]: expected an HTTP URL or a base64 data URL", i, j)
			}
			content[j].Text = redactSecrets(part.Text)
		}
		switch m.Role {
		case "user", "assistant":
			messages[i] = bub.Message{Role: bub.Role(m.Role), Content: content}
		case "system", "developer":
			messages[i] = bub.Message{Role: bub.RoleUser, Content: bub.Text(instructionsPrefix + "\n" + content.String())}
		default:
			return nil, fmt.Errorf("invalid messages[%d].role %.40q: expected system, developer, user or assistant", i, m.Role)
		}
	}
	return messages, nil
}
