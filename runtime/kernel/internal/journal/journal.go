// Package journal persists accepted messages in a record store until their replies are delivered, so that they
// survive a crash of the process that accepted them.
//
// Each message has a [MessageRecord], which holds its status, and an entry in its session's [SessionQueue], which
// orders it among the messages of all processes and names the process that owns it. A process holds a liveness
// lease while it runs. A message whose owner has no such lease is orphaned, and another process may claim it.
package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

// The bucket names are part of the stored format.
const (
	messageBucket     = "kernel.messages"
	queueBucket       = "kernel.lines"
	maintenanceBucket = "kernel.chores"
	// formatVersion is the format version of all record types in this package.
	formatVersion = 1
)

// Retention is how long the record of a completed message is retained to detect a duplicate ID.
const Retention = 24 * time.Hour

// A Journal is one process's handle on the persisted messages.
type Journal struct {
	store     record.Store
	processID string
	now       func() time.Time

	mu            sync.Mutex
	livenessLease record.Lease
}

// New returns a journal with a random process ID. It does no I/O.
func New(store record.Store, now func() time.Time) *Journal {
	return &Journal{store: store, processID: rand.Text(), now: now}
}

// AcquireLivenessLease marks this process as alive until ctx is done or [Journal.ReleaseLivenessLease] is called.
// It does no I/O while the lease is still held, and reacquires a lease that was lost.
func (j *Journal) AcquireLivenessLease(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.livenessLease != nil {
		if j.livenessLease.Context().Err() == nil {
			return nil
		}
		_ = j.livenessLease.Release(ctx) // The lease is already lost; this only frees its local resources.
		j.livenessLease = nil
	}
	lease, err := j.store.TryLease(ctx, getLivenessLeaseName(j.processID))
	if err != nil {
		return err
	}
	j.livenessLease = lease
	return nil
}

// ReleaseLivenessLease orphans this process's messages, so that other processes can claim them without waiting for
// the lease to expire.
func (j *Journal) ReleaseLivenessLease(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.livenessLease == nil {
		return nil
	}
	lease := j.livenessLease
	j.livenessLease = nil
	return lease.Release(ctx)
}

func getLivenessLeaseName(processID string) string { return "kernel.process/" + processID }

func (j *Journal) isProcessAlive(ctx context.Context, processID string) (bool, error) {
	lease, err := j.store.TryLease(ctx, getLivenessLeaseName(processID))
	if errors.Is(err, record.ErrHeld) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, lease.Release(ctx)
}

// A Backlog identifies a session whose next message is not owned by another live process.
type Backlog struct {
	Session bub.SessionID
	// TapeName is the name of the session's tape, which is also the record ID of its queue.
	TapeName string
}

// ScanQueues returns the sessions that may need recovery by this process, and the signals of other processes'
// messages. It skips orphaned messages for whose channel servesChannel returns false. With an error, it returns a
// partial result.
func (j *Journal) ScanQueues(ctx context.Context, servesChannel func(channel string) bool) (backlogs []Backlog, signals []PendingSignal, err error) {
	queues, readErr := j.listQueues(ctx)
	signals = j.collectSignals(queues)
	isAlive := map[string]bool{j.processID: false} // This process's own entries are included; the caller knows which are in progress.
	for _, queue := range queues {
		for _, entry := range queue.Entries {
			if _, checked := isAlive[entry.Owner]; !checked {
				if isAlive[entry.Owner], err = j.isProcessAlive(ctx, entry.Owner); err != nil {
					return backlogs, signals, err
				}
			}
			if isAlive[entry.Owner] {
				break
			}
			if entry.Owner == j.processID || servesChannel(entry.Channel) {
				backlogs = append(backlogs, Backlog{queue.Session, queue.tapeName})
				break
			}
		}
	}
	return backlogs, signals, readErr
}

type namedQueue struct {
	storedQueue
	tapeName string
}

// listQueues returns every readable session queue, and the first read or decode error.
func (j *Journal) listQueues(ctx context.Context) (queues []namedQueue, readErr error) {
	for r, err := range record.Scan(ctx, j.store, queueBucket) {
		queue := namedQueue{tapeName: r.Key.ID}
		if err == nil {
			err = decodeRecord(r, &queue.storedQueue)
		}
		if readErr = cmp.Or(readErr, err); err == nil {
			queues = append(queues, queue)
		}
	}
	return queues, readErr
}

func encodeRecord(value any) []byte {
	data, _ := json.Marshal(value) // The record types contain only values that always marshal.
	return data
}

func decodeRecord(r record.Record, target any) error {
	var header struct {
		Format int `json:"format"`
	}
	err := json.Unmarshal(r.Value, &header)
	switch {
	case err != nil:
	case header.Format > formatVersion:
		return bub.Errorf(bub.ErrorConfig, "record %s/%s has format %d, supported up to %d: a newer release wrote it; upgrade this program",
			r.Key.Bucket, r.Key.ID, header.Format, formatVersion)
	default:
		err = json.Unmarshal(r.Value, target)
	}
	if err != nil {
		return bub.Errorf(bub.ErrorConfig, "decoding record %s/%s: %w", r.Key.Bucket, r.Key.ID, err)
	}
	return nil
}
