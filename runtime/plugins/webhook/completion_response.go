package webhook

import (
	"errors"
	"net/http"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The response types of OpenAI's API.
type (
	// A completion is a whole response, or one chunk of a streamed response.
	completion struct {
		ID      string             `json:"id"`
		Object  string             `json:"object"`
		Created int64              `json:"created"`
		Model   string             `json:"model"`
		Choices []completionChoice `json:"choices"`
		Usage   *completionUsage   `json:"usage,omitempty"`
	}
	completionChoice struct {
		Index        int                `json:"index"`
		Message      *completionMessage `json:"message,omitempty"`
		Delta        *completionMessage `json:"delta,omitempty"`
		FinishReason *string            `json:"finish_reason"`
	}
	completionMessage struct {
		Role      string `json:"role,omitempty"`
		Content   string `json:"content"`
		Reasoning string `json:"reasoning_content,omitempty"`
	}
	completionUsage struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
		TotalTokens      int `json:"total_tokens"`
		PromptDetails    struct {
			CachedTokens int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	modelList struct {
		Object string      `json:"object"`
		Data   []modelInfo `json:"data"`
	}
	modelInfo struct {
		ID      string `json:"id"`
		Object  string `json:"object"`
		Created int64  `json:"created"`
		OwnedBy string `json:"owned_by"`
	}
	openAIError struct {
		Error struct {
			Message string  `json:"message"`
			Type    string  `json:"type"`
			Param   *string `json:"param"`
			Code    string  `json:"code"`
		} `json:"error"`
	}
)

var errUnknownModel = errors.New("unknown model")

// A completionSummary accumulates the usage and the finish reason of a turn.
type completionSummary struct {
	usage       completionUsage
	isTruncated bool
}

func (s *completionSummary) addEvent(e bub.Event) {
	if e.Kind == bub.EventUsage {
		s.usage.PromptTokens += e.Usage.InputTokens
		s.usage.CompletionTokens += e.Usage.OutputTokens
		s.usage.TotalTokens += e.Usage.InputTokens + e.Usage.OutputTokens
		s.usage.PromptDetails.CachedTokens += e.Usage.CachedTokens
	}
	s.isTruncated = s.isTruncated || e.Kind == bub.EventNotice && e.Err != nil
}

func (s *completionSummary) getFinishReason() *string {
	if s.isTruncated {
		return new("length")
	}
	return new("stop")
}

// newOpenAIError returns the status and the body for err, with secrets redacted.
func (s *server) newOpenAIError(err error) (status int, body openAIError) {
	status, details := getHTTPStatus(err), s.newErrorResponse(err).Error
	body.Error.Message, body.Error.Type, body.Error.Code = details.Message, "invalid_request_error", string(details.Kind)
	switch {
	case errors.Is(err, errUnknownModel):
		status, body.Error.Code = http.StatusNotFound, "model_not_found"
	case status == http.StatusUnauthorized:
		body.Error.Code = "invalid_api_key"
	case status == http.StatusTooManyRequests:
		body.Error.Type, body.Error.Code = "rate_limit_error", "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		body.Error.Type = "server_error"
	}
	return status, body
}

func (s *server) writeOpenAIError(w http.ResponseWriter, err error) {
	status, body := s.newOpenAIError(err)
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	} else { // OpenAI's clients retry a status of 500 or above, which would repeat the turn's tool calls.
		w.Header().Set("X-Should-Retry", "false")
	}
	writeJSON(w, status, body)
}
