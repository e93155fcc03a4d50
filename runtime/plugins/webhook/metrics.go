package webhook

import (
	"fmt"
	"net/http"
	"runtime/metrics"
	"strconv"

	"github.com/bubgen/bubgen/runtime/bub"
)

// serveMetrics responds in version 0.0.4 of Prometheus's text format.
func (s *server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if err := s.authenticateRequest(r); err != nil {
		s.writeError(w, err)
		return
	}
	m := bub.Metrics{Load: s.host.Load()}
	if source, ok := s.host.(bub.MetricsSource); ok {
		m = source.Metrics()
	}
	ready := 0.0
	if s.isReady() {
		ready = 1
	}
	process := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(process)

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, metric := range []struct {
		name, kind, help string
		value            float64
	}{
		{"bub_ready", "gauge", "1 if both stores answer a read, else 0.", ready},
		{"bub_turns_running", "gauge", "Turns in progress.", float64(m.Running)},
		{"bub_messages_waiting", "gauge", "Messages that wait for a turn.", float64(m.Waiting)},
		{"bub_message_memory_bytes", "gauge", "Estimated memory of waiting and running messages.", float64(m.MemoryBytes)},
		{"bub_message_memory_limit_bytes", "gauge", "The max_message_memory_mb setting.", float64(m.MemoryLimitBytes)},
		{"bub_turns_total", "counter", "Turns that have ended.", float64(m.TurnCount)},
		{"bub_turns_failed_total", "counter", "Turns that have ended with an error.", float64(m.FailedTurnCount)},
		{"bub_turn_seconds_total", "counter", "Total duration of the turns that have ended.", m.TurnDuration.Seconds()},
		{"bub_messages_rejected_total", "counter", "Messages that were rejected as busy.", float64(m.RejectedCount + s.limiter.rejectedCount.Load())},
		{"bub_messages_recovered_total", "counter", "Orphaned messages that this process has recovered.", float64(m.RecoveredCount)},
		{"bub_webhook_connections", "gauge", "Open connections to the webhook.", float64(s.limiter.connectionCount.Load())},
		{"bub_process_memory_bytes", "gauge", "Memory that the Go runtime retains.", float64(process[1].Value.Uint64() - process[2].Value.Uint64())},
		{"go_goroutines", "gauge", "Goroutines that currently exist.", float64(process[0].Value.Uint64())},
	} {
		// A write fails only if the client has disconnected.
		_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[1]s %[4]s\n",
			metric.name, metric.help, metric.kind, strconv.FormatFloat(metric.value, 'f', -1, 64))
	}
}
