package queue

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A batchTimer holds the deadline until which a session's batched items wait for more messages.
type batchTimer struct {
	deadline, maxDeadline time.Time
	timer                 *time.Timer
}

func (b *batchTimer) stopTimer() {
	if b.timer != nil {
		b.timer.Stop()
	}
}

// SecondsToDuration converts a setting in seconds to a duration, capped at 1e9 seconds to avoid overflow.
func SecondsToDuration(s float64) time.Duration {
	return time.Duration(min(s, 1e9) * float64(time.Second))
}

// extendBatch updates the batch deadline after m was queued. Only a message that is not ambient restarts the
// debounce interval, and never past maxDeadline. The caller holds q.mu.
func (q *Queue) extendBatch(s *session, m *bub.Envelope) {
	b, now := &s.batch, time.Now()
	if !slices.ContainsFunc(s.waitingItems, func(item *queueItem) bool { return item.batch && item.message != m }) {
		b.maxDeadline = now.Add(SecondsToDuration(q.config.MaxWaitSeconds))
		b.deadline = b.maxDeadline
	}
	if !m.Ambient {
		if b.deadline = now.Add(SecondsToDuration(q.config.DebounceSeconds)); b.deadline.After(b.maxDeadline) {
			b.deadline = b.maxDeadline
		}
	}
	b.stopTimer()
	b.timer = time.AfterFunc(b.deadline.Sub(now), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.scheduleNextTurn(s)
	})
}

// popNextItems removes and returns the items of the next turn, or nil if none is ready at now.
func (s *session) popNextItems(now time.Time) []*queueItem {
	start := slices.IndexFunc(s.waitingItems, func(item *queueItem) bool { return !item.batch || !now.Before(s.batch.deadline) })
	if start < 0 {
		return nil
	}
	next := []*queueItem{s.waitingItems[start]}
	for _, item := range s.waitingItems[start+1:] {
		if item.message == nil {
			continue
		}
		if !next[0].batch || !item.batch || !canShareBatch(next[0].message, item.message) {
			break
		}
		next = append(next, item)
	}
	s.waitingItems = slices.DeleteFunc(s.waitingItems, func(item *queueItem) bool { return slices.Contains(next, item) })
	return next
}

// canShareBatch reports whether a and b have the same operator status and chat, so that no text runs with another
// sender's privileges and no reply goes to another chat.
func canShareBatch(a, b *bub.Envelope) bool {
	return a.Operator == b.Operator && a.Channel == b.Channel && a.ChatID == b.ChatID
}

// mergeMessages combines a batch into one message, with the routing fields of the last message and the context
// entries common to all. Each message's content is prefixed with its other context entries, and with its sender if
// the senders differ.
func mergeMessages(items []*queueItem) *bub.Envelope {
	last := items[len(items)-1].message
	if len(items) == 1 {
		return last
	}
	hasMultipleSenders := slices.ContainsFunc(items, func(item *queueItem) bool { return item.message.SenderID != last.SenderID })
	merged := *last
	merged.Media, merged.Literal, merged.Context = nil, true, maps.Clone(last.Context)
	maps.DeleteFunc(merged.Context, func(key, value string) bool {
		return !isPrivateKey(key) && slices.ContainsFunc(items, func(item *queueItem) bool { return item.message.Context[key] != value })
	})
	lines := make([]string, len(items))
	for i, item := range items {
		m := item.message
		var labels []string
		if hasMultipleSenders {
			labels = append(labels, m.SenderID)
		}
		for _, key := range slices.Sorted(maps.Keys(m.Context)) {
			if _, shared := merged.Context[key]; !shared && !isPrivateKey(key) {
				labels = append(labels, key+"="+strconv.Quote(m.Context[key]))
			}
		}
		if lines[i] = m.Content; len(labels) > 0 {
			lines[i] = "[" + strings.Join(labels, " ") + "] " + m.Content
		}
		merged.Media = append(merged.Media, m.Media...)
		merged.Ambient = merged.Ambient && m.Ambient
	}
	merged.Content = strings.Join(lines, "\n")
	return &merged
}

// isPrivateKey reports whether a key of Envelope.Context is hidden from the model.
func isPrivateKey(key string) bool { return strings.HasPrefix(key, "_") }
