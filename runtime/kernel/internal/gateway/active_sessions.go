package gateway

import (
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// ActiveSessionTracker tracks the sessions in which the agent was recently addressed, and removes each when its
// window expires. The zero value is ready to use.
type ActiveSessionTracker struct {
	mu     sync.Mutex
	timers map[bub.SessionID]*time.Timer
}

// ShouldProcessMessage reports whether m addresses the agent, or is an ambient message within window of one that
// did. A message that addresses the agent restarts the window.
func (t *ActiveSessionTracker) ShouldProcessMessage(m *bub.Envelope, window time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := m.SessionID
	previous := t.timers[id]
	if m.Ambient {
		return previous != nil
	}
	if window <= 0 {
		return true
	}
	if previous != nil {
		previous.Stop()
	}
	if t.timers == nil {
		t.timers = map[bub.SessionID]*time.Timer{}
	}
	var timer *time.Timer
	timer = time.AfterFunc(window, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.timers[id] == timer {
			delete(t.timers, id)
		}
		if len(t.timers) == 0 {
			t.timers = nil // A Go map never shrinks.
		}
	})
	t.timers[id] = timer
	return true
}
