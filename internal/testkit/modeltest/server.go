// Package modeltest serves the chat completions, Messages and Responses APIs on loopback, with scripted replies.
// Like the real services, it responds with HTTP 400 to an invalid request. It records every request.
//
//	server := modeltest.Start(t, modeltest.ToolCallReply("bash", `{"cmd":"ls"}`), modeltest.TextReply("Done."))
//	// Run an agent with server.URL as its api_base and any key, then:
//	last := server.LastRequest().Messages
package modeltest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Server is a scripted model provider. It is safe for concurrent use.
type Server struct {
	// URL is the base URL for the openai and anthropic providers.
	URL string

	server      *httptest.Server
	closed      chan struct{}
	closeOnce   sync.Once
	connections atomic.Int64

	mu        sync.Mutex
	key       string
	script    []Reply
	replyFunc func(Request) Reply
	requests  []Request
	callCount int
	// reasoningByCall holds the reasoning that was sent with each call, which later requests must include.
	reasoningByCall map[issuedCall]string
}

type issuedCall struct{ path, id string }

// An api is one of the three protocols.
type api struct {
	// parseRequest fills in r from its body, and returns an error if the body is invalid.
	parseRequest func(r *Request, reasoning func(callID string) string) error
	// writeReply streams reply except for its final events, and returns a function that writes those.
	writeReply func(w *eventWriter, r *Request, reply Reply) (end func())
}

// Start returns a server that sends replies in order, and is closed when the test ends.
func Start(t testing.TB, replies ...Reply) *Server {
	s := New(replies...)
	t.Cleanup(s.Close)
	return s
}

// New is [Start] for a caller that closes the server itself.
func New(replies ...Reply) *Server {
	s := &Server{closed: make(chan struct{}), script: slices.Clone(replies), reasoningByCall: map[issuedCall]string{}}
	mux := http.NewServeMux()
	mux.Handle("POST /{dialect}/v1/chat/completions", s.newHandler(api{readChat, writeChat}))
	mux.Handle("POST /{dialect}/v1/messages", s.newHandler(api{readMessages, writeMessages}))
	mux.Handle("POST /{dialect}/v1/responses", s.newHandler(api{readResponses, writeResponses}))
	s.server = httptest.NewUnstartedServer(mux)
	s.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.server.Start()
	s.URL = s.BaseURL("openai")
	return s
}

// Close aborts the replies that are blocked on Reply.Hold, and stops the server.
func (s *Server) Close() {
	s.closeOnce.Do(func() { close(s.closed) })
	s.server.Close()
}

// BaseURL returns the base URL at which the server emulates dialect: openai, openrouter, gemini, deepseek, mistral,
// gemma, groq, xai, snowflake or chatgpt. Any other value selects a generic compatible service.
func (s *Server) BaseURL(dialect string) string { return s.server.URL + "/" + dialect + "/v1" }

// AppendReplies appends replies to the script.
func (s *Server) AppendReplies(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, replies...)
}

// SetReplyFunc sets the function that replies once the script is exhausted. Without one, such a request gets HTTP
// 400. f may block, and is called concurrently.
func (s *Server) SetReplyFunc(f func(Request) Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replyFunc = f
}

// RequireKey makes the server respond with HTTP 401 to any other key. By default it does not check the key.
func (s *Server) RequireKey(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = key
}

// Requests returns all received requests, including rejected ones.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LastRequest returns the latest request, or the zero Request before the first.
func (s *Server) LastRequest() Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.requests) == 0 {
		return Request{}
	}
	return s.requests[len(s.requests)-1]
}

// ConnectionCount returns the number of connections that clients have opened.
func (s *Server) ConnectionCount() int { return int(s.connections.Load()) }

func (s *Server) newHandler(protocol api) http.HandlerFunc {
	return func(w http.ResponseWriter, hr *http.Request) {
		body, err := io.ReadAll(hr.Body)
		if err != nil {
			return
		}
		r := &Request{Path: hr.URL.Path, Header: hr.Header, Body: body, dialect: hr.PathValue("dialect")}
		reply := s.recordRequest(protocol, r)(*r)
		maps.Copy(w.Header(), reply.Header)
		if reply.Status != 0 {
			writeError(w, r, reply)
			return
		}

		w.Header().Set("Content-Type", "text/event-stream")
		stream := &eventWriter{w}
		if reply.Raw != "" {
			io.WriteString(w, reply.Raw) //nolint:errcheck // The client may have disconnected.
			return
		}
		end := protocol.writeReply(stream, r, s.registerCalls(r.Path, reply))
		if reply.Hold != nil {
			w.(http.Flusher).Flush()
			select {
			case <-reply.Hold:
			case <-hr.Context().Done():
				return
			case <-s.closed:
				return
			}
		}
		if !reply.OmitEnd {
			end()
		}
	}
}

// recordRequest validates and records r, and returns the function that produces its reply.
func (s *Server) recordRequest(protocol api, r *Request) func(Request) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := protocol.parseRequest(r, func(id string) string { return s.reasoningByCall[issuedCall{r.Path, id}] })
	var reply Reply
	switch err = cmp.Or(err, r.validateCommonRules()); {
	case s.key != "" && r.APIKey() != s.key:
		reply = ErrorReply(http.StatusUnauthorized, "Incorrect API key provided: "+r.APIKey())
		r.RejectionReason = reply.Error
	case err != nil:
		reply = ErrorReply(http.StatusBadRequest, err.Error())
		r.RejectionReason = reply.Error
	case len(s.script) > 0:
		reply, s.script = s.script[0], s.script[1:]
	case s.replyFunc != nil:
		s.requests = append(s.requests, *r)
		return s.replyFunc
	default:
		reply = ErrorReply(http.StatusBadRequest, "the test's script has no more replies")
		r.RejectionReason = reply.Error
	}
	s.requests = append(s.requests, *r)
	return func(Request) Reply { return reply }
}

// registerCalls assigns ids to the calls of reply, and records the reasoning that accompanies them.
func (s *Server) registerCalls(path string, reply Reply) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		s.callCount++
		call := &reply.Calls[i]
		call.ID = cmp.Or(call.ID, fmt.Sprintf("call_%03d", s.callCount))
		s.reasoningByCall[issuedCall{path, call.ID}] = reply.Reasoning
	}
	return reply
}

func writeError(w http.ResponseWriter, r *Request, reply Reply) {
	var body any = object{"error": object{"message": reply.Error, "type": "invalid_request_error", "code": nil}}
	switch {
	case strings.HasSuffix(r.Path, "/messages"):
		body = object{"type": "error", "error": object{"type": "invalid_request_error", "message": reply.Error}}
	case r.dialect == "gemini":
		body = []object{{"error": object{"code": reply.Status, "message": reply.Error, "status": "INVALID_ARGUMENT"}}}
	case r.dialect == "chatgpt":
		body = object{"detail": reply.Error}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	io.WriteString(w, cmp.Or(reply.Raw, mustMarshal(body))) //nolint:errcheck // The client may have disconnected.
}
