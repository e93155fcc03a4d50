package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	// pollInterval is how often the revision is read, to detect changes by other processes.
	pollInterval = 2 * time.Second
	// reloadInterval is how often all jobs are reloaded, in case a process crashed between changing a job and
	// updating the revision.
	reloadInterval = 5 * time.Minute
	// initialRetryDelay is the first backoff delay after a run fails to start.
	initialRetryDelay = time.Second
	// maxConcurrentRuns leaves most of the gateway's capacity for user messages.
	maxConcurrentRuns = 64
)

// A service implements [bub.Service] for the scheduler.
type service struct{ *Plugin }

func (service) Name() string    { return "schedule" }
func (service) AlwaysOn() bool  { return true }
func (service) Exclusive() bool { return true }

// Send does nothing, because a job's reply goes to the channel in which the job was created.
func (service) Send(context.Context, *bub.Envelope) error { return nil }

// Run starts jobs when they are due until ctx is done, and then waits for the running jobs.
func (s service) Run(ctx context.Context) error {
	r := runner{
		Plugin: s.Plugin, running: map[bub.SessionID]bool{}, done: make(chan runResult, maxConcurrentRuns),
		runLimiter: channel.Limiter{Interval: time.Hour / time.Duration(s.cfg.MaxRunsPerHour), Burst: s.cfg.MaxRunsPerHour},
	}
	defer r.runs.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		if err := r.reloadJobs(ctx); err != nil {
			return err
		}
		select {
		case <-time.After(r.startDueJobs(ctx)):
		case <-s.changed:
		case result := <-r.done:
			if result.err != nil {
				return result.err
			}
			r.applyRunResult(result)
		case <-ctx.Done():
			return nil
		}
	}
}

// A runner is the state of one call of Run.
type runner struct {
	*Plugin
	// jobs is sorted by due time. It was loaded at revision and loadTime.
	jobs     []job
	revision int64
	loadTime time.Time

	// running is the set of sessions with a running job. A session runs one job at a time, so a job never overlaps
	// itself and jobs cannot fill the session's queue.
	running    map[bub.SessionID]bool
	runs       sync.WaitGroup
	done       chan runResult
	runLimiter channel.Limiter
}

// A runResult holds a job's state before and after a run. after is the zero value if the job was removed.
type runResult struct {
	before, after job
	err           error
}

func compareDueTime(a, b job) int { return a.getDueTime().Compare(b.getDueTime()) }

func (r *runner) reloadJobs(ctx context.Context) error {
	revision, err := r.store.getRevision(ctx)
	if err != nil || revision == r.revision && time.Since(r.loadTime) < reloadInterval {
		return err
	}
	r.revision, r.loadTime = revision, time.Now()
	r.jobs, _, err = r.store.listJobs(ctx, "")
	slices.SortFunc(r.jobs, compareDueTime)
	return err
}

// startDueJobs starts the due jobs that the concurrency and rate limits allow, and returns the time until the next
// check.
func (r *runner) startDueJobs(ctx context.Context) time.Duration {
	for _, j := range r.jobs {
		if wait := time.Until(j.getDueTime()); wait > 0 {
			return min(wait, pollInterval)
		}
		if len(r.running) == maxConcurrentRuns {
			break
		}
		// Guests' jobs have a separate rate limit, so that they cannot exhaust an operator's.
		if r.running[j.Session] || !r.runLimiter.Allow(fmt.Sprint(j.Operator, j.Session)) {
			continue
		}
		r.running[j.Session] = true
		r.runs.Go(func() {
			after, err := r.runJob(ctx, j)
			r.done <- runResult{j, after, err}
		})
	}
	return pollInterval
}

func (r *runner) applyRunResult(result runResult) {
	delete(r.running, result.before.Session)
	i := slices.IndexFunc(r.jobs, func(j job) bool { return j.ID == result.before.ID })
	if i < 0 || r.jobs[i].version > result.after.version && result.after.ID != "" {
		return // A newer version of the job was loaded during the run.
	}
	if r.jobs = slices.Delete(r.jobs, i, i+1); !result.after.getDueTime().IsZero() {
		i, _ = slices.BinarySearchFunc(r.jobs, result.after, compareDueTime)
		r.jobs = slices.Insert(r.jobs, i, result.after)
	}
}

// runTurn runs the turn for m, and sends its notices to the chat of m.
func (p *Plugin) runTurn(ctx context.Context, m *bub.Envelope) error {
	for e, err := range p.host.Run(ctx, m) {
		if err != nil {
			return err
		}
		if e.Kind == bub.EventNotice {
			if err := p.host.Send(ctx, m.Notice(e.Text)); err != nil {
				p.log.Warn("failed to send notice", "session", m.SessionID, "notice", e.Text, "error", err)
			}
		}
	}
	return nil
}

// runJob runs j's turn and then advances its schedule. After a crash between the two steps, the message is
// submitted again and the gateway deduplicates it by ID.
func (p *Plugin) runJob(ctx context.Context, j job) (job, error) {
	// Stopping the scheduler does not cancel a turn; the gateway's shutdown timeout does.
	detachedCtx := context.WithoutCancel(ctx)
	for delay := initialRetryDelay; ; delay = min(2*delay, time.Minute) {
		err := p.runTurn(detachedCtx, j.buildEnvelope())
		if err == nil {
			break
		}
		// Any other error is transient and occurred before the turn started.
		if errors.Is(err, bub.ErrFinal) || bub.KindOf(err) != bub.ErrorTemporary && ctx.Err() == nil {
			p.log.Error("job turn failed", "job", j.ID, "session", j.Session, "error", err)
			break
		}
		if err := channel.Sleep(ctx, delay); err != nil {
			return j, err
		}
	}
	after, err := p.store.updateJob(detachedCtx, j.ID, func(current *job) error {
		if err := current.advanceSchedule(j.getDueTime(), time.Now()); err != nil {
			p.log.Warn("failed to compute next run of job", "job", j.ID, "error", err)
		}
		return nil
	})
	if bub.KindOf(err) == bub.ErrorNotFound {
		return job{}, nil
	}
	return after, err
}
