package webhook

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/turnjson"
)

const (
	eventStreamType = "text/event-stream"
	// flushDelay is how long events are buffered, so that several share one packet.
	flushDelay = 2 * time.Millisecond
	// keepAliveInterval is the maximum time between writes. It is well below common proxy idle timeouts.
	keepAliveInterval = 15 * time.Second
)

// streamTurn runs message and responds with its events. An error before the first event is returned with its HTTP
// status.
func (s *server) streamTurn(ctx context.Context, w http.ResponseWriter, message *bub.Envelope) {
	events := newEventWriter(w)
	converter := turnjson.Converter{Redact: s.host.Settings().Redact}
	result, err := s.runTurn(ctx, message, func(e bub.Event) {
		if payload := converter.ToPayload(e); payload != nil {
			events.sendEvent(e.Kind, payload)
		}
	})
	started := events.stopTimer()
	switch {
	case err == nil:
		events.sendEvent(bub.EventFinal, result)
	case started:
		events.sendEvent(bub.EventError, s.newErrorResponse(err))
	default:
		s.writeError(w, err)
	}
}

// An eventWriter writes server-sent events and flushes them on a timer. It ignores write errors, because they
// close the connection and so cancel the request's context.
type eventWriter struct {
	mu         sync.Mutex
	w          http.ResponseWriter
	controller *http.ResponseController
	encoder    *json.Encoder
	timer      *time.Timer

	started, unflushed, stopped bool
}

func newEventWriter(w http.ResponseWriter) *eventWriter {
	e := &eventWriter{w: w, controller: http.NewResponseController(w), encoder: json.NewEncoder(w)}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.timer = time.AfterFunc(keepAliveInterval, e.flushOrKeepAlive)
	return e
}

// sendEvent writes data as JSON. If kind is empty, the event has no name.
func (e *eventWriter) sendEvent(kind bub.EventKind, data any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.unflushed && !e.stopped {
		e.timer.Reset(flushDelay)
	}
	if kind != "" {
		e.writeStrings("event: ", string(kind), "\n")
	}
	e.writeStrings("data: ")
	_ = e.encoder.Encode(data)
	e.writeStrings("\n")
}

func (e *eventWriter) writeStrings(texts ...string) {
	if !e.started {
		e.started = true
		e.w.Header().Set("Content-Type", eventStreamType)
		e.w.Header().Set("Cache-Control", "no-cache")
		e.w.Header().Set("X-Accel-Buffering", "no")
	}
	if !e.unflushed {
		e.unflushed = true
		_ = e.controller.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	for _, text := range texts {
		_, _ = io.WriteString(e.w, text)
	}
}

func (e *eventWriter) flushOrKeepAlive() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return
	}
	if !e.unflushed {
		e.writeStrings(": keep-alive\n\n")
	}
	_ = e.controller.Flush()
	e.unflushed = false
	e.timer.Reset(keepAliveInterval)
}

// stopTimer ends background flushing, so that only the handler uses the response. It reports whether the response
// has started.
func (e *eventWriter) stopTimer() (started bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	e.timer.Stop()
	return e.started
}
