package webhook

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	maxBodyBytes = 4 << 20
	maxIDBytes   = 256
	// maxTimeoutSeconds keeps a deadline from overflowing.
	maxTimeoutSeconds = 1e9
)

var (
	errUnauthorized = bub.Errorf(bub.ErrorInvalidInput, "missing or invalid token: send webhook.token as \"Authorization: Bearer TOKEN\"")
	errTooLarge     = bub.Errorf(bub.ErrorInvalidInput, "request body exceeds the limit of 4 MiB")
)

// A request is the body of POST /v1/messages.
type request struct {
	ID       string `json:"id"`
	ChatID   string `json:"chat_id"`
	SenderID string `json:"sender_id"`
	Content  string `json:"content"`
}

// authenticateRequest returns an error unless r has the Bearer token.
func (s *server) authenticateRequest(r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(token), []byte(s.cfg.Token.Reveal())) != 1 {
		return errUnauthorized
	}
	return nil
}

// parseRequest validates r, and returns its message.
func (s *server) parseRequest(w http.ResponseWriter, r *http.Request) (m *bub.Envelope, err error) {
	_, err = s.decodeBody(w, r, func(data []byte) error {
		in, err := decodeRequest(data)
		m = s.newEnvelope(in.ChatID, in.SenderID, in.Content)
		m.ID = in.ID
		return err
	})
	return m, err
}

// newEnvelope returns a caller's message, with the configured role and deadline.
func (s *server) newEnvelope(chatID, senderID, content string) *bub.Envelope {
	return &bub.Envelope{
		Channel: name, ChatID: chatID, SenderID: senderID, Content: content, Operator: s.cfg.Operator,
		Deadline: time.Now().Add(time.Duration(min(s.cfg.TimeoutSeconds, maxTimeoutSeconds) * float64(time.Second))),
	}
}

// decodeBody reads r's body within the limits, passes it to decode, and returns its size in bytes. An error from
// decode becomes a [bub.ErrorInvalidInput].
func (s *server) decodeBody(w http.ResponseWriter, r *http.Request, decode func(data []byte) error) (size int, err error) {
	if r.ContentLength > maxBodyBytes {
		return 0, errTooLarge
	}
	release, err := s.limiter.reserveBody(r)
	if err != nil {
		return 0, err
	}
	defer release()
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return 0, errTooLarge
	}
	if err != nil {
		return 0, bub.Errorf(bub.ErrorInvalidInput, "reading request body: %w", err)
	}
	if err := decode(textfile.Decode(data)); err != nil {
		return 0, &bub.Error{Kind: bub.ErrorInvalidInput, Err: err}
	}
	return len(data), nil
}

func decodeRequest(data []byte) (in request, err error) {
	err = json.Unmarshal(data, &in)
	switch typeErr, isTypeErr := errors.AsType[*json.UnmarshalTypeError](err); {
	case isTypeErr && typeErr.Field == "":
		return in, errors.New(`request body must be an object with "chat_id" and "content"`)
	case isTypeErr:
		return in, fmt.Errorf("%q must be a string", typeErr.Field)
	case err != nil:
		return in, fmt.Errorf("request body is not JSON: %w", err)
	case in.ChatID == "":
		return in, errors.New(`"chat_id" is missing`)
	case strings.TrimSpace(in.Content) == "":
		return in, errors.New(`"content" is missing`)
	}
	return in, cmp.Or(checkID("id", in.ID), checkID("chat_id", in.ChatID), checkID("sender_id", in.SenderID))
}

func checkID(field, value string) error {
	if len(value) > maxIDBytes || strings.ContainsFunc(value, unicode.IsControl) {
		return fmt.Errorf("%q must be at most %d bytes, with no control characters", field, maxIDBytes)
	}
	return nil
}
