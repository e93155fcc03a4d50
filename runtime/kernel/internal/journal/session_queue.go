package journal

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

// ErrEarlierMessagePending reports that another live process owns an earlier message of the session.
var ErrEarlierMessagePending = errors.New("another process owns an earlier message of the session")

// A SessionQueue is the persisted order of one session's unacknowledged messages. It is safe for concurrent use. A
// process must use at most one per session at a time.
//
// Under contention between processes, its methods may fail with [record.ErrHeld] or [record.ErrConflict]. They are
// safe to retry after any failure.
type SessionQueue struct {
	journal *Journal
	key     record.Key
	session bub.SessionID

	mu sync.Mutex
	// entries caches the stored entries. Entries are only appended, so one that was first stays first until it is
	// removed.
	entries []queueEntry
	// claimed holds the keys of the messages that this process is handling: those returned by EnqueueMessage or
	// ClaimOrphanedMessage and not yet passed to ReleaseClaim.
	claimed map[string]bool
}

type storedQueue struct {
	Format  int           `json:"format"`
	Session bub.SessionID `json:"session"`
	Entries []queueEntry  `json:"places"`
}

type queueEntry struct {
	Key     string `json:"key"`
	Channel string `json:"channel"`
	Owner   string `json:"owner"`
	Signal  Signal `json:"signal,omitempty"`
}

// NewSessionQueue returns the queue of session, whose record ID is tapeName. It does no I/O.
func (j *Journal) NewSessionQueue(tapeName string, session bub.SessionID) *SessionQueue {
	return &SessionQueue{journal: j, key: record.Key{Bucket: queueBucket, ID: tapeName}, session: session, claimed: map[string]bool{}}
}

// NewMessageRecord returns an empty record for m, for [SessionQueue.EnqueueMessage] to persist.
func NewMessageRecord(m *bub.Envelope) *MessageRecord {
	return &MessageRecord{key: computeMessageKey(m)}
}

// EnqueueMessage persists m at the end of the queue, and reports whether the caller now owns it. If not, m is a
// duplicate, and r holds the record of the original message.
func (q *SessionQueue) EnqueueMessage(ctx context.Context, r *MessageRecord, m *bub.Envelope, signal Signal) (owned bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.journal
	createRecord := func() record.Change {
		return j.transitionRecord(r, storedMessage{Status: StatusWaiting, Message: m, Digest: computeDigest(m)})
	}
	newEntry := queueEntry{Key: r.key, Channel: m.Channel, Owner: j.processID, Signal: signal}

	// Fast path: a new message in an idle session needs one store call and no lease.
	if len(q.entries) == 0 {
		r.version = 0
		if err = j.store.Write(ctx, createRecord(), q.buildChange([]queueEntry{newEntry}, 0)); err == nil {
			q.entries, q.claimed[r.key] = []queueEntry{newEntry}, true
			return true, nil
		}
		if !errors.Is(err, record.ErrConflict) {
			return false, err
		}
	}
	err = q.updateEntries(ctx, func(entries []queueEntry) (_ []queueEntry, recordChanges []record.Change, _ error) {
		if err := j.ReloadRecord(ctx, r); err != nil {
			return nil, nil, err
		}
		switch {
		case r.Status() == StatusNotFound, r.Status() == StatusStarted && r.attemptedTurnID != "" && r.TurnID() == r.attemptedTurnID:
			// In the second case, the store applied the changes of StartWithoutEntry but returned an error.
			recordChanges = append(recordChanges, createRecord())
		case r.Status() == StatusWaiting && !q.claimed[r.key]:
			recordChanges = append(recordChanges, j.RewriteRecord(r))
		}
		if i := findEntryIndex(entries, r.key); i >= 0 {
			// An earlier call may have stored the entry although it returned an error.
			owned = entries[i].Owner == j.processID && !q.claimed[r.key] && r.Status() == StatusWaiting
			return entries, recordChanges, nil
		}
		if owned = r.Status() == StatusWaiting && r.Message().SessionID == q.session; owned {
			entries = append(entries, newEntry)
		}
		return entries, recordChanges, nil
	})
	if err != nil || !owned {
		return false, err
	}
	q.claimed[r.key] = true
	return true, nil
}

// StartWithoutEntry sets r to [StatusStarted] in memory, and returns the changes that create its record if the
// queue is empty. The message gets no entry, so no process recovers it unless its ID is repeated.
func (q *SessionQueue) StartWithoutEntry(r *MessageRecord, m *bub.Envelope, turnID string) []record.Change {
	r.attemptedTurnID, r.stored = turnID, storedMessage{Message: m, Digest: computeDigest(m), WithoutEntry: true}
	return []record.Change{q.buildChange(nil, 0), q.journal.MarkStarted(r, turnID, false)}
}

// AppendEntry adds a claimed entry for a message that was started without one.
func (q *SessionQueue) AppendEntry(ctx context.Context, r *MessageRecord) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.claimed[r.key] = true
	return q.updateEntries(ctx, func(entries []queueEntry) ([]queueEntry, []record.Change, error) {
		if findEntryIndex(entries, r.key) < 0 {
			entries = append(entries, queueEntry{Key: r.key, Channel: r.Message().Channel, Owner: q.journal.processID})
		}
		return entries, nil, nil
	})
}

// ClaimOrphanedMessage claims and returns the first queued message if its owner is dead, or is this process but
// has released its claim. It returns nil if the queue is empty or the first message is already claimed here, and
// [ErrEarlierMessagePending] if another live process owns it. Orphaned messages for whose channel servesChannel
// returns false are skipped, so that they block nothing.
func (q *SessionQueue) ClaimOrphanedMessage(ctx context.Context, servesChannel func(channel string) bool) (*MessageRecord, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j := q.journal
	if len(q.entries) > 0 && q.isClaimed(q.entries[0]) {
		return nil, nil
	}
	if _, err := q.loadEntries(ctx); err != nil {
		return nil, err
	}
	for _, entry := range q.entries {
		if q.isClaimed(entry) {
			break
		}
		if entry.Owner != j.processID {
			alive, err := j.isProcessAlive(ctx, entry.Owner)
			switch {
			case err != nil:
				return nil, err
			case alive:
				return nil, ErrEarlierMessagePending
			case !servesChannel(entry.Channel):
				continue
			}
		}
		return q.claimEntry(ctx, entry)
	}
	return nil, nil
}

func (q *SessionQueue) claimEntry(ctx context.Context, entry queueEntry) (*MessageRecord, error) {
	r := &MessageRecord{key: entry.Key}
	err := q.updateEntries(ctx, func(entries []queueEntry) ([]queueEntry, []record.Change, error) {
		i := slices.Index(entries, entry)
		if i < 0 {
			return nil, nil, ErrEarlierMessagePending
		}
		entries[i].Owner = q.journal.processID
		return entries, nil, q.journal.ReloadRecord(ctx, r)
	})
	if err != nil {
		return nil, err
	}
	q.claimed[r.key] = true
	return r, nil
}

func (q *SessionQueue) isClaimed(entry queueEntry) bool {
	return entry.Owner == q.journal.processID && q.claimed[entry.Key]
}

// IsOwned reports whether this process has claimed r and owned its entry when the queue was last read.
func (q *SessionQueue) IsOwned(r *MessageRecord) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := findEntryIndex(q.entries, r.key)
	return i >= 0 && q.isClaimed(q.entries[i])
}

// ReloadEntries reads the entries from the store.
func (q *SessionQueue) ReloadEntries(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, err := q.loadEntries(ctx)
	return err
}

// AckMessages removes delivered messages from the queue. It deletes the records of those without an ID; the others
// are retained for [Retention].
func (q *SessionQueue) AckMessages(ctx context.Context, records ...*MessageRecord) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.updateEntries(ctx, func(entries []queueEntry) (_ []queueEntry, recordChanges []record.Change, _ error) {
		for _, r := range records {
			entries = slices.DeleteFunc(entries, func(entry queueEntry) bool { return entry.Key == r.key })
			if m := r.Message(); m != nil && m.ID == "" {
				recordChanges = append(recordChanges, record.Delete(r.recordKey()))
			}
		}
		return entries, recordChanges, nil
	})
}

// ReleaseClaim ends this process's claim on r. Unless r was acknowledged, [SessionQueue.ClaimOrphanedMessage]
// returns it again.
func (q *SessionQueue) ReleaseClaim(r *MessageRecord) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.claimed, r.key)
}

// updateEntries does a read-modify-write of the entries. It writes the changes that update returns first, then the
// entries. It holds a lease because versions restart at 1 when an empty queue's record is deleted and recreated,
// so a version check alone has an ABA problem.
func (q *SessionQueue) updateEntries(ctx context.Context, update func([]queueEntry) ([]queueEntry, []record.Change, error)) error {
	lease, err := q.journal.store.TryLease(ctx, "kernel.line/"+q.key.ID)
	if err != nil {
		return err
	}
	var entries []queueEntry
	var changes []record.Change
	version, err := q.loadEntries(ctx)
	if err == nil {
		entries, changes, err = update(slices.Clone(q.entries))
	}
	if err != nil {
		return errors.Join(err, lease.Release(context.WithoutCancel(ctx)))
	}
	if len(changes) > 0 || !slices.Equal(entries, q.entries) { // Unchanged entries may stem from a write whose sync failed.
		changes = append(changes, q.buildChange(entries, version))
	}
	if err := lease.Release(context.WithoutCancel(ctx), changes...); err != nil {
		return err
	}
	q.entries = entries
	return nil
}

func (q *SessionQueue) loadEntries(ctx context.Context) (version int64, err error) {
	r, err := q.journal.store.Get(ctx, q.key)
	if err != nil {
		return 0, err
	}
	var stored storedQueue
	if r.Version != 0 {
		if err := decodeRecord(r, &stored); err != nil {
			return 0, err
		}
	}
	q.entries = stored.Entries
	return r.Version, nil
}

// buildChange returns the change that stores entries if the record is at version. An empty queue's record is
// deleted.
func (q *SessionQueue) buildChange(entries []queueEntry, version int64) record.Change {
	change := record.Change{Key: q.key, If: version}
	if len(entries) > 0 {
		change.Value = encodeRecord(storedQueue{Format: formatVersion, Session: q.session, Entries: entries})
	}
	return change
}

func findEntryIndex(entries []queueEntry, key string) int {
	return slices.IndexFunc(entries, func(entry queueEntry) bool { return entry.Key == key })
}
