package channel_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

func TestClientErrorsOmitURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("do") {
		case "fail":
			w.WriteHeader(http.StatusBadGateway)
		case "drop":
			panic(http.ErrAbortHandler)
		case "flood":
			for r.Context().Err() == nil {
				fmt.Fprint(w, strings.Repeat("x", 4096))
			}
		}
	}))
	defer server.Close()
	client := channel.Client{Service: "Pager"}
	defer client.Close()
	for do, expected := range map[string]bub.ErrorKind{"fail": bub.ErrorTemporary, "drop": bub.ErrorTemporary, "flood": bub.ErrorUnknown, "\n": bub.ErrorUnknown} {
		_, err := client.Download(t.Context(), server.URL+"/botMARKER?do="+do)
		if err == nil || bub.KindOf(err) != expected || strings.Contains(err.Error(), "MARKER") || !strings.Contains(err.Error(), "Pager") {
			t.Errorf("%q: got %v of kind %s", do, err, bub.KindOf(err))
		}
	}
}

func TestClientUsesProxy(t *testing.T) {
	service := httptest.NewServer(http.NotFoundHandler())
	defer service.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI, " ", r.UserAgent()) }))
	defer proxy.Close()
	client := channel.Client{UserAgent: "acme/1", Proxy: bub.NewSecret(proxy.URL)}
	defer client.Close()
	if got, err := client.Download(t.Context(), service.URL+"/x"); err != nil || string(got) != service.URL+"/x acme/1" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errRateLimited, forbidden := errors.New("slow down"), errors.New("forbidden")
		results, start := []error{channel.RetryAfter(errRateLimited, 90*time.Second), forbidden, nil}, time.Now()
		err := channel.Retry(t.Context(), discardLogger, func() (err error) {
			err, results = results[0], results[1:]
			return err
		})
		if !errors.Is(err, forbidden) || time.Since(start) != 90*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}

		start = time.Now()
		err = channel.Retry(t.Context(), discardLogger, func() error { return &bub.Error{Kind: bub.ErrorTemporary, Err: errRateLimited} })
		if elapsed := time.Since(start); !errors.Is(err, errRateLimited) || elapsed < 14*time.Minute || elapsed > 15*time.Minute {
			t.Errorf("got %v after %v", err, elapsed)
		}

		err = channel.Retry(t.Context(), discardLogger, func() error { return channel.RetryAfter(errRateLimited, time.Hour) })
		if !errors.Is(err, errRateLimited) || bub.KindOf(err) != bub.ErrorTemporary {
			t.Errorf("delay beyond the retry limit: got %v of kind %s", err, bub.KindOf(err))
		}
	})
}
