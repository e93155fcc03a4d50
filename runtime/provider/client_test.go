package provider_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/provider"
)

// wordProtocol is a minimal protocol: each event is a word, and the event "." ends the response.
type wordProtocol struct{}

func (wordProtocol) Name() string                            { return "words" }
func (wordProtocol) ValidCallID(string) bool                 { return true }
func (wordProtocol) Encode(*provider.Request) map[string]any { return map[string]any{} }
func (wordProtocol) Decoder(a *provider.Answer) func([]byte) error {
	return func(data []byte) error {
		if a.Finished = string(data) == `"."`; a.Finished {
			return io.EOF
		}
		if string(data) == "call" {
			a.Call()
			return nil
		}
		a.Text(string(data))
		return nil
	}
}

const finalEvent = "data: \".\"\n\n"

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// generateWithTransport sends one request through transport, without a network.
func generateWithTransport(t *testing.T, host bub.Host, emit func(bub.Event), transport roundTripFunc) (*bub.LLMResult, error) {
	client := provider.NewClient(host, slog.New(slog.DiscardHandler), 0)
	client.SetTransport(transport)
	e, err := client.Endpoint(provider.Service{KeyOptional: true}, bub.ModelSpec{Provider: "p", Base: "http://u:marker@127.0.0.1/v1?key=marker"})
	if err != nil {
		t.Fatal(err)
	}
	return client.Model(e, wordProtocol{}).Generate(t.Context(), newRequest(), emit)
}

// newStreamingTransport streams the output of write as the response body, until write returns.
func newStreamingTransport(write func(r *http.Request, w io.Writer)) roundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		body, w := io.Pipe()
		go func() {
			write(r, w)
			w.CloseWithError(r.Context().Err())
		}()
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
}

func TestRetriesHonorRetryAfter(t *testing.T) {
	host := bubtest.NewHost(t)
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		headers := []http.Header{
			{"Retry-After": {"7"}},
			{"Retry-After": {"7"}, "Retry-After-Ms": {"1500"}},
			{"Retry-After": {start.Add(30 * time.Second).UTC().Format(http.TimeFormat)}},
		}
		var attemptTimes []time.Duration
		_, err := generateWithTransport(t, host, nil, func(*http.Request) (*http.Response, error) {
			if attemptTimes = append(attemptTimes, time.Since(start)); len(attemptTimes) <= len(headers) {
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: headers[len(attemptTimes)-1], Body: http.NoBody}, nil
			}
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(finalEvent))}, nil
		})
		if expected := []time.Duration{0, 7 * time.Second, 8500 * time.Millisecond, 30 * time.Second}; err != nil || !slices.Equal(attemptTimes, expected) {
			t.Errorf("attempts at %v with error %v, expected at %v", attemptTimes, err, expected)
		}
	})
}

func TestRetriesHonorDelayInBody(t *testing.T) {
	host := bubtest.NewHost(t)
	synctest.Test(t, func(t *testing.T) {
		const body = `[{"error":{"code":429,"message":"Quota exceeded.","details":[{"links":[]},{"retryDelay":"12s"}]}}]`
		start := time.Now()
		var attemptTimes []time.Duration
		_, err := generateWithTransport(t, host, nil, func(*http.Request) (*http.Response, error) {
			attemptTimes = append(attemptTimes, time.Since(start))
			return &http.Response{StatusCode: http.StatusTooManyRequests, Body: io.NopCloser(strings.NewReader(body))}, nil
		})
		assertFailure(t, err, bub.ErrorTemporary, "rate limited")
		if got := fmt.Sprint(attemptTimes); got != "[0s 12s 24s 36s]" {
			t.Errorf("attempts at %s, expected 12s apart", got)
		}
	})
}

func TestConnectionErrorIsRetried(t *testing.T) {
	host := bubtest.NewHost(t)
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		_, err := generateWithTransport(t, host, nil, func(*http.Request) (*http.Response, error) {
			attempts++
			return nil, errors.New("connection refused")
		})
		assertFailure(t, err, bub.ErrorTemporary, "p at 127.0.0.1 is unreachable (connection refused)", "ACME_P_API_BASE")
		if attempts != 4 {
			t.Errorf("%d attempts", attempts)
		}
	})
}

func TestDebugLogRecordsEachAttemptWithoutContent(t *testing.T) {
	host := bubtest.NewHost(t)
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		client := provider.NewClient(host, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})), 0)
		statuses := []int{http.StatusServiceUnavailable, http.StatusOK}
		client.SetTransport(roundTripFunc(func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			response := &http.Response{StatusCode: statuses[0], Body: http.NoBody}
			if statuses = statuses[1:]; len(statuses) == 0 {
				response.Body = io.NopCloser(strings.NewReader("data: marker\n\n" + finalEvent))
			}
			return response, nil
		}))
		e, err := client.Endpoint(provider.Service{}, bub.ModelSpec{Provider: "p", Name: "m", Key: bub.NewSecret(key), Base: "http://u:marker@127.0.0.1"})
		if err != nil {
			t.Fatal(err)
		}
		mustGenerate(t, client.Model(e, wordProtocol{}), newRequest(newUserMessage("marker")))
		for _, expected := range []string{
			`level=DEBUG msg="model request" model=p:m attempt=1 status=503 failed=true duration=1s`,
			`level=INFO msg="retrying model request" model=p:m attempt=1 status=503 `,
			`level=DEBUG msg="model request" model=p:m attempt=2 status=200 failed=false duration=1s`,
		} {
			if !strings.Contains(log.String(), expected) || strings.Contains(log.String(), "marker") {
				t.Errorf("expected %s and no key or content in the log:\n%s", expected, &log)
			}
		}
	})
}

func TestResponseLimits(t *testing.T) {
	host := bubtest.NewHost(t)
	repeatText := func(text string, interval time.Duration) roundTripFunc {
		return newStreamingTransport(func(r *http.Request, w io.Writer) {
			for r.Context().Err() == nil {
				fmt.Fprint(w, text)
				select {
				case <-time.After(interval):
				case <-r.Context().Done():
				}
			}
		})
	}
	for expected, c := range map[string]struct {
		transport roundTripFunc
		kind      bub.ErrorKind
	}{
		"sent no data for 5m0s": {func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}, bub.ErrorTemporary},
		"raise stall_timeout":       {repeatText("data: so\n\n", 6*time.Minute), bub.ErrorTemporary},
		"did not end within 1 hour": {repeatText("data: so\n\n", time.Minute), bub.ErrorProvider},
		"try again, or raise":       {repeatText(": keep-alive\n\n", time.Second), bub.ErrorTemporary},
		"larger than 128 MiB":       {repeatText(strings.Repeat(": "+strings.Repeat("x", 1000)+"\n", 1000), 0), bub.ErrorProvider},
		"larger than 8 MiB":         {repeatText("data: "+strings.Repeat("x", 1<<16)+"\n", 0), bub.ErrorProvider},
		"more than 1024 tool calls": {repeatText("data: call\n\n", 0), bub.ErrorProvider},
	} {
		t.Run(expected, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := generateWithTransport(t, host, nil, c.transport)
				assertFailure(t, err, c.kind, expected)
			})
		})
	}
}

func TestSlowConsumerAndUnclosedStreamDoNotTimeOut(t *testing.T) {
	host := bubtest.NewHost(t)
	synctest.Test(t, func(t *testing.T) {
		result, err := generateWithTransport(t, host, func(bub.Event) { time.Sleep(10 * time.Minute) }, newStreamingTransport(func(r *http.Request, w io.Writer) {
			if fmt.Fprint(w, "data: one\n\n"); r.Context().Err() == nil {
				fmt.Fprint(w, "data: two\n\n")
			}
			if r.Context().Err() == nil {
				fmt.Fprint(w, finalEvent)
			}
			<-r.Context().Done()
		}))
		if err != nil || result.Message.Content.String() != "onetwo" {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}

// writtenProtocol has a field that writes its own JSON, and one that relies on encoding/json's omitempty.
type writtenProtocol struct{ wordProtocol }

func (writtenProtocol) Encode(*provider.Request) map[string]any {
	return map[string]any{
		"raw": provider.Written(func(body []byte) []byte { return append(body, `["<a>",1]`...) }),
		"tagged": struct {
			Count int `json:"count,omitempty"`
		}{},
	}
}

func TestProtocolFieldsMayBeWrittenOrTagged(t *testing.T) {
	var body []byte
	client := provider.NewClient(bubtest.NewHost(t), slog.New(slog.DiscardHandler), 0)
	client.SetTransport(roundTripFunc(func(r *http.Request) (*http.Response, error) {
		body, _ = io.ReadAll(r.Body)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(finalEvent))}, nil
	}))
	e, err := client.Endpoint(provider.Service{KeyOptional: true}, bub.ModelSpec{Provider: "p", Base: "http://127.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	mustGenerate(t, client.Model(e, writtenProtocol{}), newRequest())
	if expected := `{"raw":["<a>",1],"tagged":{}}`; string(body) != expected {
		t.Errorf("got %s, expected %s", body, expected)
	}
}

func TestServerSentEventFramingVariants(t *testing.T) {
	const stream = "\ufeffdata:a\r\n\r\n: comment\nevent: x\nid: 1\ndata: b\ndata:c\n\n\n\ndata:\n\ndata: \".\""
	result, err := generateWithTransport(t, bubtest.NewHost(t), nil, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(stream)))}, nil
	})
	if err != nil || result.Message.Content.String() != "ab\nc" {
		t.Errorf("got %+v, %v", result, err)
	}
}
