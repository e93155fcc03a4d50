package otel_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metrics "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	traces "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A collector records the OTLP/HTTP requests that it receives.
type collector struct {
	*httptest.Server
	// status, if non-zero, is the status code of every response.
	status atomic.Int32

	mu       sync.Mutex
	requests []string
	raw      strings.Builder
	traces   traces.TracesData
	metrics  metrics.MetricsData
}

func newCollector(t *testing.T) *collector {
	c := new(collector)
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := c.status.Load(); status != 0 {
			w.WriteHeader(int(status))
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		c.raw.Write(body)
		if agent := r.UserAgent(); strings.Contains(agent, "OTel") || strings.Contains(agent, "Go-http") {
			t.Errorf("%s came from %q, not from the brand", r.URL.Path, agent)
		}
		c.requests = append(c.requests, strings.TrimSpace(r.URL.Path+" "+r.Header.Get("Authorization")))
		var into proto.Message = &c.traces
		if strings.HasSuffix(r.URL.Path, "metrics") {
			into = &c.metrics
		}
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(body, into); err != nil {
			t.Errorf("%s got no OTLP: %v", r.URL.Path, err)
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *collector) getSpans() (all []*traces.Span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.traces.GetResourceSpans() {
		for _, s := range r.GetScopeSpans() {
			all = append(all, s.GetSpans()...)
		}
	}
	return all
}

func (c *collector) findMetric(name string) *metrics.Metric {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.metrics.GetResourceMetrics() {
		for _, s := range r.GetScopeMetrics() {
			for _, m := range s.GetMetrics() {
				if m.GetName() == name {
					return m
				}
			}
		}
	}
	return nil
}
