package webhook

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/internal/recordfile"
	"github.com/bubgen/bubgen/runtime/record"
)

// getPath returns the status and body of a GET request with the given Bearer token.
func (s *testServer) getPath(path, token string) string {
	s.t.Helper()
	r, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+path, nil) // The URL is valid.
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.Status + "\n" + string(data)
}

// A failingStore fails every Get call while isDown is set.
type failingStore struct {
	record.Store
	isDown atomic.Bool
}

func (s *failingStore) Get(ctx context.Context, key record.Key) (record.Record, error) {
	if s.isDown.Load() {
		return record.Record{}, errors.New("db.internal refused the connection")
	}
	return s.Store.Get(ctx, key)
}

func TestReadinessFollowsTheStore(t *testing.T) {
	store := &failingStore{Store: recordfile.New(t.TempDir())}
	s := startServer(t, Config{}, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ProvideRecordStore, "db", func(context.Context, bub.NoArgs) (record.Store, error) { return store, nil })
	}))
	assertContains(t, s.getPath("/readyz", ""), "200 ")
	store.isDown.Store(true)
	if got := s.getPath("/readyz", ""); !strings.HasPrefix(got, "503 ") || strings.Contains(got, "db.internal") {
		t.Errorf("got %q", got)
	}
	assertContains(t, s.Log(), "db.internal refused")
	assertContains(t, s.getPath("/healthz", ""), "200 ")
	assertContains(t, s.getPath("/metrics", "sesame"), "\nbub_ready 0\n")
	store.isDown.Store(false)
	assertContains(t, s.getPath("/readyz", ""), "200 ")
}

func TestMetricsNeedTheTokenAndCountTurns(t *testing.T) {
	s := startServer(t, Config{})
	assertContains(t, s.getPath("/metrics", "wrong"), "401 ")
	s.postMessage(`{"chat_id":"a","content":"hi"}`)
	s.postMessage(`{"chat_id":"a","content":"fail"}`)
	_, disconnect := s.startStream(`{"chat_id":"a","content":"wait"}`)
	defer disconnect()
	text := s.getPath("/metrics", "sesame")
	assertContains(t, text, "\nbub_ready 1\n", "\nbub_turns_running 1\n", "\nbub_turns_total 2\n", "\nbub_turns_failed_total 1\n",
		"\nbub_message_memory_limit_bytes 268435456\n")
	if !regexp.MustCompile(`^200 OK\n(# HELP \w+ .+\n# TYPE \w+ (gauge|counter)\n\w+ [\d.]+\n)+$`).MatchString(text) {
		t.Errorf("invalid exposition format:\n%s", text)
	}
}

func TestOneIDHasOneOutcome(t *testing.T) {
	s := startServer(t, Config{TimeoutSeconds: 0.05})
	for range 2 {
		assertContains(t, s.postMessage(`{"id":"1","chat_id":"a","content":"wait"}`),
			`504 {"error":{"kind":"temporary","message":"turn exceeded webhook.timeout_seconds","final":true}}`)
	}
	assertContains(t, s.postMessage(`{"id":"1","chat_id":"a","content":"other"}`), "409 ", "use a new id")
}

func TestLargeBodiesWaitForTheDecodingLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(1024)
		reserveBody := func(size int64) (func(), error) {
			r := httptest.NewRequest(http.MethodPost, "/", nil)
			r.ContentLength = size
			return l.reserveBody(r)
		}
		var release func()
		for range 4 {
			release, _ = reserveBody(-1)
		}
		if _, err := reserveBody(smallBodyBytes); err != nil {
			t.Errorf("a small body got %v", err)
		}
		if _, err := reserveBody(smallBodyBytes + 1); !errors.Is(err, bub.ErrBusy) {
			t.Errorf("a large body got %v", err)
		}
		time.AfterFunc(14*time.Second, release)
		if _, err := reserveBody(maxBodyBytes); err != nil {
			t.Errorf("after a release, a large body got %v", err)
		}
	})
}
