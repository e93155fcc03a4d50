package webhook

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/turnjson"
)

// serveModels lists the agent as the only model.
func (s *server) serveModels(w http.ResponseWriter, r *http.Request) {
	if err := s.authenticateRequest(r); err != nil {
		s.writeOpenAIError(w, err)
		return
	}
	brandName := s.host.Brand().Name
	writeJSON(w, http.StatusOK, modelList{"list", []modelInfo{{ID: brandName, Object: "model", OwnedBy: brandName}}})
}

func (s *server) serveCompletion(w http.ResponseWriter, r *http.Request) {
	if err := s.handleCompletion(w, r); err != nil {
		s.writeOpenAIError(w, err)
	}
}

// handleCompletion runs a Chat Completions request. It returns an error only if the response has not started.
func (s *server) handleCompletion(w http.ResponseWriter, r *http.Request) error {
	if err := s.authenticateRequest(r); err != nil {
		return err
	}
	releaseRequest, err := s.limiter.reserveRequest()
	if err != nil {
		return err
	}
	defer releaseRequest()
	var turn *completionTurn
	bodySize, err := s.decodeBody(w, r, func(data []byte) (err error) {
		turn, err = s.newCompletionTurn(data)
		return err
	})
	if err != nil {
		return err
	}
	releaseHistory, err := s.limiter.reserveHistory(bodySize)
	if err != nil {
		return err
	}
	defer releaseHistory()

	ctx := context.WithValue(r.Context(), callerHistoryKey{}, turn.history)
	if turn.isStreamed {
		return s.streamCompletion(ctx, w, turn)
	}
	result, err := s.runTurn(ctx, turn.message, turn.addEvent)
	if err != nil {
		return err
	}
	answer := &completionMessage{Role: "assistant", Content: joinReplies(result.Replies)}
	writeJSON(w, http.StatusOK, turn.newCompletion(&turn.usage, completionChoice{Message: answer, FinishReason: turn.getFinishReason()}))
	return nil
}

// A completionTurn is the turn of one Chat Completions request.
type completionTurn struct {
	completionSummary
	message                   *bub.Envelope
	history                   callerHistory
	isStreamed, includesUsage bool
	// template holds the fields that every chunk of the response shares.
	template completion
}

// newCompletionTurn validates the request body data, and returns its turn in a new temporary session.
func (s *server) newCompletionTurn(data []byte) (*completionTurn, error) {
	in, err := decodeCompletionRequest(data)
	if err != nil {
		return nil, err
	}
	if brandName := s.host.Brand().Name; in.Model != brandName {
		return nil, fmt.Errorf("%w %.80q: the only model is %q", errUnknownModel, in.Model, brandName)
	}
	messages, err := in.convertMessages(s.host.Settings().Redact)
	if err != nil {
		return nil, err
	}
	id, lastIndex := "chatcmpl-"+rand.Text(), len(messages)-1
	m := s.newEnvelope(id, in.User, messages[lastIndex].Content.String())
	m.SessionID = bub.SessionID("temp/" + id)
	m.Literal = true // A client that expects a model also sends data, such as a CSV file, that may start with a comma.
	for _, part := range messages[lastIndex].Content {
		if part.IsMedia() {
			m.Media = append(m.Media, part)
		}
	}
	if strings.TrimSpace(m.Content) == "" && len(m.Media) == 0 {
		return nil, fmt.Errorf("messages[%d].content is empty", lastIndex)
	}
	turn := &completionTurn{
		message: m, history: callerHistory{id, messages[:lastIndex]}, isStreamed: in.Stream, includesUsage: in.StreamOptions.IncludeUsage,
		template: completion{ID: id, Object: "chat.completion", Created: time.Now().Unix(), Model: in.Model},
	}
	if in.Stream {
		turn.template.Object += ".chunk"
	}
	return turn, nil
}

func (t *completionTurn) newCompletion(usage *completionUsage, choices ...completionChoice) completion {
	c := t.template
	c.Usage, c.Choices = usage, append([]completionChoice{}, choices...)
	return c
}

// streamCompletion runs turn and responds with chunks. It returns an error only if the response has not started.
func (s *server) streamCompletion(ctx context.Context, w http.ResponseWriter, turn *completionTurn) error {
	events, role, hasText := newEventWriter(w), "assistant", false
	sendDelta := func(delta completionMessage, finishReason *string) {
		delta.Role, role = role, ""
		events.sendEvent("", turn.newCompletion(nil, completionChoice{Delta: &delta, FinishReason: finishReason}))
	}
	result, err := s.runTurn(ctx, turn.message, func(e bub.Event) {
		switch e.Kind {
		case bub.EventText:
			hasText = true
			sendDelta(completionMessage{Content: e.Text}, nil)
		case bub.EventReasoning:
			sendDelta(completionMessage{Reasoning: e.Text}, nil)
		default:
			turn.addEvent(e)
		}
	})
	if started := events.stopTimer(); err != nil {
		if !started {
			return err
		}
		_, body := s.newOpenAIError(err)
		events.sendEvent("", body)
		return nil
	}
	if !hasText {
		sendDelta(completionMessage{Content: joinReplies(result.Replies)}, nil)
	}
	sendDelta(completionMessage{}, turn.getFinishReason())
	if turn.includesUsage {
		events.sendEvent("", turn.newCompletion(&turn.usage))
	}
	events.writeStrings("data: [DONE]\n\n")
	return nil
}

func joinReplies(replies []turnjson.Reply) string {
	texts := make([]string, len(replies))
	for i, r := range replies {
		texts[i] = r.Content
	}
	return strings.Join(texts, "\n\n")
}
