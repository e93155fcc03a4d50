package webhook

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	// readinessTimeout is how long the stores may take to answer a readiness probe.
	readinessTimeout = 2 * time.Second
	// probeName names the record and the tape that a probe reads. Neither exists.
	probeName = "webhook.readiness"
)

// serveReadiness needs no token, so its response does not include the error.
func (s *server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if !s.isReady() {
		http.Error(w, "not ready: a store is unavailable", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// isReady reports whether both stores answer a read within readinessTimeout. Concurrent calls share one probe.
func (s *server) isReady() bool {
	probe := s.probes.DoChan(probeName, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), readinessTimeout)
		defer cancel()
		err := s.probeStores(ctx)
		if err != nil {
			s.log.Warn("readiness probe failed", "error", err)
		}
		return nil, err
	})
	select {
	case result := <-probe:
		return result.Err == nil
	case <-time.After(readinessTimeout):
		return false
	}
}

func (s *server) probeStores(ctx context.Context) (err error) {
	defer func() { // A panic in a plugin's store would otherwise end the process.
		if v := recover(); v != nil {
			err = fmt.Errorf("store panicked: %v", v)
		}
	}()
	records, err := s.host.Records(ctx)
	if err != nil {
		return err
	}
	if _, err := records.Get(ctx, record.Key{Bucket: probeName, ID: probeName}); err != nil {
		return err
	}
	tapes, err := s.host.Tapes(ctx)
	if err != nil {
		return err
	}
	_, err = tape.Collect(tapes.Read(ctx, probeName, tape.Query{Limit: 1}))
	return err
}
