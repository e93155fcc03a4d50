package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

type sentinelError string

func (s sentinelError) Error() string { return string(s) }

const (
	errStalled     sentinelError = "stalled"
	errMaxDuration sentinelError = "response did not end within 1 hour"
)

// A failurePhase identifies a failure that the client detected, as opposed to one that the provider reported.
type failurePhase int

const (
	phaseConnect failurePhase = iota + 1 // no response arrived
	phaseStream                          // the stream ended early
	phaseDecode                          // the response is malformed, or exceeds a limit
)

// A Failure describes a failed request. The errors that a model returns wrap a Failure.
type Failure struct {
	// Status is the HTTP status or, for an error inside a successful response, the status that the error states.
	// It is 0 if there is neither.
	Status int
	// Message is the provider's error message, if it sent one.
	Message string

	code             string // the provider's error type, code and parameter
	hasErrorObject   bool   // whether the body is a JSON error
	failedGeneration string // the model's output that the provider discarded
	phase            failurePhase
	untrusted        bool           // whether the server's certificate failed verification
	shouldRetry      string         // the value of X-Should-Retry
	retryDelay       *time.Duration // the delay that the provider requested, or nil
	userMessage      string         // the formatted error
	cause            error
}

func (f *Failure) Error() string { return cmp.Or(f.userMessage, f.Message) }
func (f *Failure) Unwrap() error { return f.cause }

// containsAny reports whether the message or the code contains one of phrases, which must be lower case.
func (f *Failure) containsAny(phrases ...string) bool {
	text := strings.ToLower(f.code + " " + f.Message)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

// ParseErrorEvent returns the [Failure] that data, an error event of a stream, describes.
func ParseErrorEvent(data []byte) error { return parseFailure(data) }

// NewStopError returns the [Failure] for a response that the provider ended early, as a content filter does.
func NewStopError(reason string) error {
	return &Failure{Message: "response stopped with reason " + reason, code: "stop:" + reason}
}

// parseFailure decodes the error body of any provider.
func parseFailure(body []byte) *Failure {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0] // Gemini
	}
	var outer struct{ Error, Detail json.RawMessage }
	if json.Unmarshal(body, &outer) != nil {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) {
			return &Failure{Message: "HTML response"}
		}
		return &Failure{Message: string(body)}
	}
	for _, inner := range []json.RawMessage{outer.Detail, outer.Error} {
		if len(inner) > len("null") {
			body = inner
		}
	}
	var e struct {
		Message, Msg, Type, Param string
		Code                      json.RawMessage               // a name, or an HTTP status
		StatusCode                json.RawMessage               `json:"status_code"`
		Metadata                  struct{ Raw string }          // OpenRouter includes the upstream provider's error.
		Details                   []struct{ RetryDelay string } // Gemini
		FailedGeneration          string                        `json:"failed_generation"` // Groq
	}
	// body is an object or a string. Fields of other types stay empty.
	_ = json.Unmarshal(body, &e)
	_ = json.Unmarshal(body, &e.Message)
	message := strings.TrimSpace(cmp.Or(e.Message, e.Msg) + " " + e.Metadata.Raw)
	f := &Failure{
		Status: cmp.Or(parseErrorStatus(e.Code), parseErrorStatus(e.StatusCode)), Message: cmp.Or(message, string(body)),
		code: fmt.Sprintf("%s %s %s", e.Type, e.Code, e.Param), failedGeneration: e.FailedGeneration,
		hasErrorObject: message != "" || len(outer.Error) > len("null"),
	}
	for _, detail := range e.Details {
		if delay, err := time.ParseDuration(detail.RetryDelay); err == nil {
			f.retryDelay = &delay
		}
	}
	return f
}

// parseErrorStatus returns the HTTP error status that the JSON number or string code holds, or 0.
func parseErrorStatus(code json.RawMessage) int {
	if status, _ := strconv.Atoi(strings.Trim(string(code), `"`)); status >= 400 && status <= 599 {
		return status
	}
	return 0
}

// newResponseFailure returns the failure for a response that is not an event stream.
func newResponseFailure(response *http.Response, body []byte) *Failure {
	f := parseFailure(body)
	if f.Status == 0 || response.StatusCode != http.StatusOK {
		f.Status = response.StatusCode
	}
	if location, err := response.Location(); err == nil {
		f.Message, f.hasErrorObject = "redirect to "+location.Scheme+"://"+location.Host, false
	}
	f.retryDelay = cmp.Or(parseRetryAfter(response.Header), f.retryDelay)
	return f
}

// exceedsMaxRetryAfter reports whether the provider requested a delay longer than maxRetryAfter.
func (f *Failure) exceedsMaxRetryAfter() bool {
	return f.retryDelay != nil && *f.retryDelay > maxRetryAfter
}

func parseRetryAfter(h http.Header) *time.Duration {
	if delay, err := time.ParseDuration(h.Get("Retry-After-Ms") + "ms"); err == nil {
		return &delay
	}
	if delay, err := time.ParseDuration(h.Get("Retry-After") + "s"); err == nil {
		return &delay
	}
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return new(time.Until(date))
	}
	return nil
}

// newTransportFailure returns the failure for a connection error, or for a stream that exceeded a limit.
func newTransportFailure(err error, phase failurePhase) *Failure {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err // The URL may contain a key.
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, errStalled):
		return &Failure{cause: errStalled}
	case errors.As(err, new(*http.MaxBytesError)):
		return &Failure{Message: fmt.Sprintf("response is larger than %d MiB", maxResponseSize>>20), phase: phaseDecode}
	case errors.Is(err, errMaxDuration):
		return &Failure{Message: err.Error(), phase: phaseDecode}
	case errors.Is(err, bufio.ErrTooLong):
		return &Failure{Message: fmt.Sprintf("stream event is larger than %d MiB", maxEventSize>>20), phase: phaseDecode}
	}
	return &Failure{Message: err.Error(), phase: phase, untrusted: untrusted}
}
