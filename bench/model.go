package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
)

// A modelServer serves OpenAI chat completions on loopback from pre-encoded bytes.
type modelServer struct {
	url   string
	reply string
	// head and tail are the two parts of the stream. While pause is locked, each reply blocks
	// between them.
	head, tail   []byte
	pause        sync.RWMutex
	startedCount atomic.Int64
	request      atomic.Pointer[[]byte] // The most recent request body.
	next         atomic.Pointer[[]byte] // Replaces head in the next reply.
}

// startModel starts a server whose reply has the given number of chunks.
func (h *harness) startModel(chunks int) *modelServer {
	const last = "Done."
	m := &modelServer{
		reply: strings.Repeat("word ", chunks-1) + last,
		head:  bytes.Repeat(encodeChunk(`{"content":"word "}`, "null"), chunks-1),
		tail:  append(encodeChunk(`{"content":"`+last+`"}`, `"stop"`), "data: [DONE]\n\n"...),
	}
	server := httptest.NewServer(m)
	h.Cleanup(server.Close)
	m.url = server.URL + "/v1"
	return m
}

func encodeChunk(delta, finish string) []byte {
	return fmt.Appendf(nil, `data: {"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":%s,"finish_reason":%s}]}`+"\n\n", delta, finish)
}

// queueToolCall makes the next reply a call of tool.
func (m *modelServer) queueToolCall(tool, arguments string) {
	m.next.Store(new(encodeChunk(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"1","type":"function","function":{"name":%q,"arguments":%q}}]}`, tool, arguments), "null")))
}

func (m *modelServer) getLastRequest() string { return string(*m.request.Load()) }

func (m *modelServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := io.Copy(body, r.Body); err != nil {
		return
	}
	request := body.Bytes()
	m.request.Store(&request)
	if !bytes.Contains(request, []byte(`"stream":true`)) && !bytes.Contains(request, []byte(`"stream": true`)) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"message":{"role":"assistant","content":%q},"finish_reason":"stop"}]}`, m.reply)
		return
	}
	head := m.head
	if next := m.next.Swap(nil); next != nil {
		head = *next
	}
	// A write fails only if the client has disconnected, which the trial's assertion detects.
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = w.Write(head)
	m.startedCount.Add(1)
	if !m.pause.TryRLock() {
		_ = http.NewResponseController(w).Flush()
		m.pause.RLock()
	}
	m.pause.RUnlock()
	_, _ = w.Write(m.tail)
}
