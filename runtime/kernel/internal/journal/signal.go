package journal

import "github.com/bubgen/bubgen/runtime/bub"

// A Signal is the effect of a waiting message on the earlier work of its session, in whichever process that runs.
type Signal string

// The signals. Most messages have none.
const (
	SignalStop  Signal = "stop"  // cancel the running turn and the earlier messages
	SignalSteer Signal = "steer" // join the running turn
)

// A PendingSignal is a queue entry of another process that has a signal.
type PendingSignal struct {
	Signal   Signal
	Session  bub.SessionID
	TapeName string
	// Record is empty until it is passed to [Journal.ReloadRecord].
	Record *MessageRecord

	earlierEntries []queueEntry
}

// IsPrecededBy reports whether r's message is before the signal's message in the session's queue.
func (s PendingSignal) IsPrecededBy(r *MessageRecord) bool {
	return findEntryIndex(s.earlierEntries, r.key) >= 0
}

func (j *Journal) collectSignals(queues []namedQueue) (signals []PendingSignal) {
	for _, queue := range queues {
		for i, entry := range queue.Entries {
			if entry.Signal != "" && entry.Owner != j.processID {
				signals = append(signals, PendingSignal{entry.Signal, queue.Session, queue.tapeName, &MessageRecord{key: entry.Key}, queue.Entries[:i]})
			}
		}
	}
	return signals
}
