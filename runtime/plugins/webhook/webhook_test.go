package webhook

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

// A testServer is an agent that serves the webhook. Its model echoes the message, except that "wait" blocks until
// release is closed, "fail" returns an error, "notice" emits a notice, and "chunks" streams 100,000 events.
type testServer struct {
	*bubtest.Agent
	t                testing.TB
	url              string
	stop             func() error
	release          chan struct{}
	turns, cancelled atomic.Int32
}

func startServer(t testing.TB, cfg Config, options ...bubtest.Option) *testServer {
	s := &testServer{t: t, release: make(chan struct{})}
	cfg.Addr, cfg.Token = "127.0.0.1:0", bub.NewSecret("sesame")
	if cfg.TimeoutSeconds == 0 {
		cfg.TimeoutSeconds = 600
	}
	s.Agent = bubtest.NewHost(t, append(options, bubtest.Setting("verbose", "1"), bubtest.Wire(func(w *kernel.Wiring) error {
		p := New(cfg, w.Logger(name), w.Host())
		hooktest.PrependAll(&w.Hooks().ProvideChannels, name, func(context.Context, bub.ChannelArgs) ([]bub.Channel, error) { return p.ProvideChannels(), nil })
		hooktest.PrependFirst(&w.Hooks().RunModelStream, "model", s.runModel)
		return nil
	}))...)
	s.stop = s.Gateway()
	bubtest.WaitUntil(t, "the address", func() bool {
		s.url = "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(s.Log())
		return s.url != "http://"
	})
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	return s
}

func (s *testServer) runModel(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
	s.turns.Add(1)
	text := func(text string) bub.Event { return bub.Event{Kind: bub.EventText, Text: text} }
	return func(yield func(bub.Event, error) bool) {
		switch content := in.State.Message.Content; content {
		case "wait":
			if !yield(text("first\n"), nil) {
				return
			}
			select {
			case <-s.release:
				yield(text("second"), nil)
			case <-ctx.Done():
				s.cancelled.Add(1)
			}
		case "fail":
			_ = yield(text("so far"), nil) && yield(bub.Event{}, bub.Errorf(bub.ErrorProvider, "out of credit"))
		case "notice":
			_ = yield(bub.Event{Kind: bub.EventNotice, Text: "compacted"}, nil) && yield(text("done"), nil)
		case "chunks":
			for i := 0; i < 100_000 && yield(text("x"), nil); {
				i++
			}
		default:
			yield(text(fmt.Sprint(content, " ", in.State.Message.Operator)), nil)
		}
	}, nil
}

func (s *testServer) sendRequest(ctx context.Context, body string, headers ...string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/v1/messages", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer sesame")
	for _, header := range headers {
		key, value, _ := strings.Cut(header, ": ")
		r.Header.Set(key, value)
	}
	return http.DefaultClient.Do(r)
}

// postMessage returns the response's status, Retry-After header and body.
func (s *testServer) postMessage(body string, headers ...string) string {
	response, err := s.sendRequest(s.t.Context(), body, headers...)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d%s %s", response.StatusCode, response.Header.Get("Retry-After"), data)
}

// startStream sends body and returns after the first event of the streamed response.
func (s *testServer) startStream(body string) (rest *bufio.Reader, disconnect func()) {
	s.t.Helper()
	response, err := s.sendRequest(s.t.Context(), body, acceptEventStream) //nolint:bodyclose // disconnect closes it.
	if err != nil {
		s.t.Fatal(err)
	}
	rest = bufio.NewReader(response.Body)
	if line, _ := rest.ReadString('\n'); line != "event: text\n" || response.Header.Get("Content-Type") != eventStreamType {
		s.t.Fatalf("the stream begins with %q", line)
	}
	return rest, func() { response.Body.Close() }
}

const acceptEventStream = "Accept: text/event-stream"

func assertContains(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%.300q lacks %q", got, part)
		}
	}
}

func TestRequests(t *testing.T) {
	s := startServer(t, Config{})
	const answer = `200 {"session_id":"webhook:a","replies":[{"content":"hi false"}]}`
	for body, expected := range map[string]string{
		`{"chat_id":"a","content":"hi"}`:                                      answer,
		"\ufeff{\"chat_id\":\"a\",\r\n\"content\":\"hi\"}\r\n":                answer,
		`{"chat_id":"a","content":"hi","operator":true,"session_id":"cli:x"}`: answer,
		`{"chat_id":"a","content":"fail"}`:                                    `502 {"error":{"kind":"provider","message":"out of credit","final":true}}`,
		`{"content":"hi"}`:                                                    `400 {"error":{"kind":"invalid_input","message":"\"chat_id\" is missing"}}`,
		`{"chat_id":"a","content":" "}`:                                       `\"content\" is missing`,
		`{"chat_id":7,"content":"hi"}`:                                        `\"chat_id\" must be a string`,
		`{"chat_id":"a\u0000","content":"hi"}`:                                "no control characters",
		`[]`:                                                                  "must be an object",
		`{"chat_id":"a","content":"hi"} {}`:                                   "not JSON",
	} {
		assertContains(t, s.postMessage(body), expected)
	}
	before := s.turns.Load()
	for _, authorization := range []string{"", "Bearer ", "Bearer sesam", "Basic sesame"} {
		assertContains(t, s.postMessage(`{"chat_id":"a","content":"hi"}`, "Authorization: "+authorization), "401 ")
	}
	assertContains(t, s.postMessage(`{"chat_id":"a","content":"`+strings.Repeat("x", maxBodyBytes)+`"}`, "Expect: 100-continue"), "413 ")
	if s.turns.Load() != before {
		t.Error("a rejected request ran a turn")
	}
	response, err := http.Get(s.url + "/healthz")
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Errorf("healthz: %v, %v", response, err)
	}
}

func TestResponseIncludesNotices(t *testing.T) {
	s := startServer(t, Config{})
	const body, expected = `{"chat_id":"a","content":"notice"}`, `"replies":[{"content":"done"}],"notices":["compacted"]`
	assertContains(t, s.postMessage(body), "200 ", expected)
	assertContains(t, s.postMessage(body, acceptEventStream), "event: notice\n"+`data: {"text":"compacted"}`, expected)
}

func TestOperatorSetting(t *testing.T) {
	assertContains(t, startServer(t, Config{Operator: true}).postMessage(`{"chat_id":"a","content":"hi"}`), "hi true")
}

func TestStreaming(t *testing.T) {
	s := startServer(t, Config{})
	rest, disconnect := s.startStream(`{"chat_id":"a","content":"wait"}`)
	defer disconnect()
	close(s.release)
	data, _ := io.ReadAll(rest)
	assertContains(t, string(data), `data: {"text":"first\n"}`+"\n\n", "event: final\n"+`data: {"session_id":"webhook:a","replies":[{"content":"first\nsecond"}]}`+"\n\n")
	assertContains(t, s.postMessage(`{"chat_id":"a","content":"fail"}`, acceptEventStream), "200 event: text", "event: error\n"+`data: {"error":{"kind":"provider"`)
	if n := strings.Count(s.postMessage(`{"chat_id":"a","content":"chunks"}`, acceptEventStream), "event: text\n"); n != 100_000 {
		t.Errorf("%d chunks arrived", n)
	}
}

func TestDisconnectCancelsOnlyTurnWithoutID(t *testing.T) {
	s := startServer(t, Config{})
	const bodyWithID = `{"id":"1","chat_id":"a","content":"wait"}`
	for _, body := range []string{bodyWithID, `{"chat_id":"b","content":"wait"}`} {
		_, disconnect := s.startStream(body)
		disconnect()
	}
	bubtest.WaitUntil(t, "a cancellation", func() bool { return s.cancelled.Load() > 0 })
	close(s.release)
	for range 2 {
		assertContains(t, s.postMessage(bodyWithID), `200 `, `first\nsecond`)
	}
	if s.turns.Load() != 2 || s.cancelled.Load() != 1 {
		t.Errorf("%d turns, %d of them cancelled", s.turns.Load(), s.cancelled.Load())
	}
}

func TestFullQueueReturns429(t *testing.T) {
	s := startServer(t, Config{}, bubtest.Setting("max_session_waiting", "1"))
	_, disconnect := s.startStream(`{"chat_id":"a","content":"wait"}`)
	defer disconnect()
	responses := make(chan string)
	for range 2 {
		go func() { responses <- s.postMessage(`{"chat_id":"a","content":"hi"}`, acceptEventStream) }()
	}
	assertContains(t, <-responses, "4291 ", "busy")
	assertContains(t, s.postMessage(`{"chat_id":"b","content":"hi"}`), "200 ")
	close(s.release)
	assertContains(t, <-responses, "200 ")
}

func TestTimeoutReturns504(t *testing.T) {
	assertContains(t, startServer(t, Config{TimeoutSeconds: 0.05}).postMessage(`{"chat_id":"a","content":"wait"}`), "504 ", "webhook.timeout_seconds")
}

func TestShutdownWaitsForRunningTurn(t *testing.T) {
	s := startServer(t, Config{})
	rest, disconnect := s.startStream(`{"chat_id":"a","content":"wait"}`)
	defer disconnect()
	stopped := make(chan error)
	go func() { stopped <- s.stop() }()
	bubtest.WaitUntil(t, "the shutdown", func() bool { return strings.Contains(s.Log(), "shutting down") })
	close(s.release)
	data, _ := io.ReadAll(rest)
	assertContains(t, string(data), "event: final")
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func BenchmarkStream100000Chunks(b *testing.B) {
	s := startServer(b, Config{})
	b.ReportAllocs()
	for b.Loop() {
		assertContains(b, s.postMessage(`{"chat_id":"a","content":"chunks"}`, acceptEventStream), "event: final")
	}
}
