package journal

import (
	"context"
	"errors"
	"time"

	"github.com/bubgen/bubgen/runtime/record"
)

// deleteBatchSize is the maximum number of records deleted by one store call.
const deleteBatchSize = 256

// timestampedRecord holds the fields that give a record's format and write time.
type timestampedRecord struct {
	Format int       `json:"format"`
	At     time.Time `json:"at"`
}

// DeleteExpiredRecords deletes the message records that are in no queue and were last written more than
// [Retention] ago. It scans all records, so it does nothing if any process started a scan within minInterval.
func (j *Journal) DeleteExpiredRecords(ctx context.Context, minInterval time.Duration) error {
	if claimed, err := j.ClaimTaskRun(ctx, "expire", minInterval); !claimed {
		return err
	}
	queues, err := j.listQueues(ctx)
	if err != nil {
		return err
	}
	isQueued := map[string]bool{}
	for _, queue := range queues {
		for _, entry := range queue.Entries {
			isQueued[entry.Key] = true
		}
	}
	var expired []record.Change
	for r, err := range record.Scan(ctx, j.store, messageBucket) {
		if err != nil {
			return err
		}
		var stored timestampedRecord
		if decodeRecord(r, &stored) == nil && !isQueued[r.Key.ID] && j.now().Sub(stored.At) > Retention {
			expired = append(expired, record.Change{Key: r.Key, If: r.Version})
		}
		if len(expired) == deleteBatchSize {
			if err := j.deleteRecords(ctx, expired); err != nil {
				return err
			}
			expired = nil
		}
	}
	return j.deleteRecords(ctx, expired)
}

// deleteRecords applies deletions. After a conflict, the remaining ones are left to the next scan.
func (j *Journal) deleteRecords(ctx context.Context, deletions []record.Change) error {
	if err := j.store.Write(ctx, deletions...); !errors.Is(err, record.ErrConflict) {
		return err
	}
	return nil
}

// ClaimTaskRun records the start of a maintenance task. It returns false if another run started within minInterval, or
// concurrently.
func (j *Journal) ClaimTaskRun(ctx context.Context, task string, minInterval time.Duration) (claimed bool, err error) {
	key := record.Key{Bucket: maintenanceBucket, ID: task}
	r, err := j.store.Get(ctx, key)
	if err != nil {
		return false, err
	}
	var lastRun timestampedRecord
	if decodeRecord(r, &lastRun) == nil && j.now().Sub(lastRun.At).Abs() < minInterval {
		return false, nil
	}
	err = j.store.Write(ctx, record.Change{Key: key, Value: encodeRecord(timestampedRecord{formatVersion, j.now().UTC()}), If: r.Version})
	if errors.Is(err, record.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}
