package queue

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	orphanScanInterval = 2 * time.Second
	expiryInterval     = time.Hour
	retentionInterval  = 24 * time.Hour
)

// StartServing puts the queue in gateway mode: store calls are retried while the store is unavailable, and
// orphaned messages are recovered until Close. Recovery of the existing orphans is queued before it returns. It
// fails only on a permanent store error.
func (q *Queue) StartServing(ctx context.Context) error {
	if err := safecall.CallWithRecover(func() error { _, err := q.openJournal(ctx); return err }); isPermanentError(err) {
		return err
	}
	q.serving.Store(true)
	scanTask := q.newMaintenanceTask("scan for orphaned messages", q.scanQueues)
	expiryTask := q.newMaintenanceTask("delete expired message records", q.deleteExpiredRecords)
	scanTask(ctx)
	done := make(chan struct{})
	q.mu.Lock()
	defer q.mu.Unlock()
	q.maintenanceDone = done
	go func() {
		defer close(done)
		var tasks sync.WaitGroup
		tasks.Go(func() { q.runPeriodically(orphanScanInterval, scanTask) })
		if q.config.TapeRetentionDays > 0 {
			tasks.Go(func() {
				retentionTask := q.newMaintenanceTask("delete expired tapes", q.deleteExpiredTapes)
				retentionTask(q.acceptCtx)
				q.runPeriodically(expiryInterval, retentionTask)
			})
		}
		expiryTask(q.acceptCtx)
		q.runPeriodically(expiryInterval, expiryTask)
		tasks.Wait()
	}()
	return nil
}

// waitForMaintenance waits up to CancelTimeout for the maintenance tasks, so that none writes to a closed store.
func (q *Queue) waitForMaintenance() {
	q.mu.Lock()
	done := q.maintenanceDone
	q.mu.Unlock()
	if done == nil {
		return
	}
	select {
	case <-done:
	case <-time.After(CancelTimeout):
		q.log.Warn("shutdown timeout exceeded; abandoning record store call", "timeout", CancelTimeout)
	}
}

// newMaintenanceTask returns a function that calls f, and logs only the first of consecutive failures.
func (q *Queue) newMaintenanceTask(name string, f func(context.Context) error) func(context.Context) {
	failing := false
	return func(ctx context.Context) {
		err := safecall.CallWithRecover(func() error { return f(ctx) })
		failed := err != nil && ctx.Err() == nil && !isContentionError(err)
		if failed && !failing {
			q.log.Warn("maintenance task failed", "task", name, "error", err)
		}
		failing = failed
	}
}

func (q *Queue) runPeriodically(interval time.Duration, f func(context.Context)) {
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
			f(q.acceptCtx)
		case <-q.acceptCtx.Done():
			return
		}
	}
}

// scanQueues applies the signals of other processes' messages, and schedules the recovery of orphaned ones.
func (q *Queue) scanQueues(ctx context.Context) error {
	j, err := q.openJournal(ctx)
	if err != nil {
		return err
	}
	backlogs, signals, err := j.ScanQueues(ctx, q.agent.ServesChannel)
	for _, signal := range signals {
		err = errors.Join(err, q.applySignal(ctx, j, signal))
	}
	for _, backlog := range backlogs {
		name, nameErr := q.agent.TapeName(ctx, backlog.Session)
		if nameErr != nil {
			return errors.Join(err, nameErr)
		}
		if name == backlog.TapeName { // A different name means that the session belongs to another workspace.
			q.scheduleRecovery(backlog.Session, "")
		}
	}
	return err
}

func (q *Queue) deleteExpiredRecords(ctx context.Context) error {
	j, err := q.openJournal(ctx)
	if err != nil {
		return err
	}
	return j.DeleteExpiredRecords(ctx, expiryInterval-time.Minute) // The margin allows for ticker jitter.
}

// deleteExpiredTapes applies tape_retention_days, unless any process has done so within retentionInterval.
func (q *Queue) deleteExpiredTapes(ctx context.Context) error {
	j, err := q.openJournal(ctx)
	if err != nil {
		return err
	}
	if claimed, err := j.ClaimTaskRun(ctx, "expire-tapes", retentionInterval-time.Minute); !claimed {
		return err
	}
	cutoff := q.now().Add(-SecondsToDuration(float64(q.config.TapeRetentionDays) * 24 * 60 * 60))
	count, err := q.agent.DeleteExpiredTapes(ctx, cutoff, func(ctx context.Context, name string, f func(context.Context) error) error {
		lease, err := q.tryLockTape(ctx, name)
		if errors.Is(err, record.ErrHeld) {
			return nil
		} else if err != nil {
			return err
		}
		defer q.releaseLease(lease)
		return f(lease.Context())
	})
	q.log.Info("deleted expired tapes", "count", count, "cutoff", cutoff)
	return err
}
