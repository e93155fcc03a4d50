package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/turnjson"
)

const timeoutMessage = "turn exceeded webhook.timeout_seconds"

func (s *server) serveMessage(w http.ResponseWriter, r *http.Request) {
	if err := s.authenticateRequest(r); err != nil {
		s.writeError(w, err)
		return
	}
	release, err := s.limiter.reserveRequest()
	if err != nil {
		s.writeError(w, err)
		return
	}
	defer release()
	message, err := s.parseRequest(w, r)
	if err != nil {
		s.writeError(w, err)
		return
	}
	ctx := r.Context()
	if message.ID != "" {
		// The client can fetch the result later with the same id, so the turn continues after a disconnect.
		ctx = context.WithoutCancel(ctx)
	}

	if strings.Contains(r.Header.Get("Accept"), eventStreamType) {
		s.streamTurn(ctx, w, message)
		return
	}
	result, err := s.runTurn(ctx, message, func(bub.Event) {})
	if err != nil {
		s.writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, result)
}

// runTurn runs message, and calls onEvent for every event except the final one.
func (s *server) runTurn(ctx context.Context, message *bub.Envelope, onEvent func(bub.Event)) (turnjson.Result, error) {
	result := turnjson.NewResult(bub.SessionID(name + ":" + message.ChatID))
	for event, err := range s.host.Run(ctx, message) {
		switch {
		case err != nil:
			return result, err
		case event.Kind != bub.EventFinal:
			onEvent(event)
		}
		result.AddEvent(message, event)
	}
	return result, nil
}

// newErrorResponse returns the response body for err, with secrets redacted.
func (s *server) newErrorResponse(err error) turnjson.Failure {
	f := turnjson.NewFailure(err, s.host.Settings().Redact)
	if errors.Is(err, bub.ErrDeadline) {
		f.Error.Message = timeoutMessage
	}
	return f
}

func (s *server) writeError(w http.ResponseWriter, err error) {
	status, f := getHTTPStatus(err), s.newErrorResponse(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		if !f.Error.Final {
			w.Header().Set("Retry-After", "1")
		}
	}
	writeJSON(w, status, f)
}

func getHTTPStatus(err error) int {
	switch kind := bub.KindOf(err); {
	case errors.Is(err, errUnauthorized):
		return http.StatusUnauthorized
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, bub.ErrConflictingID):
		return http.StatusConflict
	case errors.Is(err, bub.ErrDeadline):
		return http.StatusGatewayTimeout
	case errors.Is(err, bub.ErrBusy):
		return http.StatusTooManyRequests
	case kind == bub.ErrorInvalidInput:
		return http.StatusBadRequest
	case kind == bub.ErrorProvider:
		return http.StatusBadGateway
	case kind == bub.ErrorTemporary:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	// The deadline and the write fail only if the client has disconnected.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
