package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	maxMessageBytes = 16 << 10
	maxDelaySeconds = 10 * 366 * 24 * 60 * 60
)

// AddArgs are the arguments of schedule.add.
type AddArgs struct {
	// Message is the text that you will receive. It must be self-contained.
	Message string `json:"message"`
	// AfterSeconds sends it once, after this delay.
	AfterSeconds int64 `json:"after_seconds,omitempty"`
	// IntervalSeconds sends it repeatedly, at this interval.
	IntervalSeconds int64 `json:"interval_seconds,omitempty"`
	// Cron sends it by a five-field cron expression, such as "0 9 * * 1-5". Weekday 0 is Sunday.
	Cron string `json:"cron,omitempty"`
	// Timezone is the IANA zone of the cron expression, such as Europe/Paris.
	Timezone string `json:"timezone,omitempty"`
}

// JobArgs are the arguments of schedule.remove and schedule.trigger.
type JobArgs struct {
	// JobID is the ID that schedule.add returned.
	JobID string `json:"job_id"`
}

// Add schedules a message to you in this conversation, which also receives your reply. Set one of after_seconds,
// interval_seconds and cron.
//
//bub:tool schedule.add
func (p *Plugin) Add(ctx context.Context, state *bub.State, in AddArgs) (string, error) {
	j, err := p.newJob(state, in, state.Now().UTC())
	if err != nil {
		return "", err
	}
	p.addMu.Lock()
	defer p.addMu.Unlock()
	jobs, totalCount, err := p.store.listJobs(ctx, j.Session)
	switch {
	case err != nil:
		return "", err
	case totalCount >= p.cfg.MaxJobs:
		return "", newInputError("job count %d has reached the limit schedule.max_jobs", totalCount)
	case len(jobs) >= p.cfg.MaxSessionJobs:
		return "", newInputError("this session has reached the limit of %d jobs (schedule.max_session_jobs): remove a job first", p.cfg.MaxSessionJobs)
	}
	for err = record.ErrConflict; errors.Is(err, record.ErrConflict); err = p.store.saveJob(ctx, j) {
		j.ID = fmt.Sprintf("%08x", rand.Uint32()|0xa0000000) // The first digit is a letter, so the ID is never read as a number.
	}
	if err != nil {
		return "", err
	}
	p.notifyScheduler(ctx)
	result := fmt.Sprintf("scheduled: %s next=%s", j.ID, j.formatNextRun())
	if checker, ok := p.host.(bub.DeliveryChecker); ok && !checker.CanDeliver(ctx, j.Channel) {
		p.log.Warn("job reply cannot be delivered", "job", j.ID, "session", j.Session, "channel", j.Channel)
		result += fmt.Sprintf("\nwarning: channel %q cannot deliver the reply; it will only be recorded on the tape", j.Channel)
	}
	return result, nil
}

// ReviewAdd marks schedule.add as privileged, because an operator's job later runs with an operator's rights.
//
//bub:review schedule.add
func ReviewAdd() bub.ToolReview { return bub.ToolReview{Privileged: true} }

func (p *Plugin) newJob(state *bub.State, in AddArgs, now time.Time) (j job, err error) {
	m := state.Message
	j = job{
		Session: state.Session, Channel: m.Channel, ChatID: m.ChatID, SenderID: m.SenderID, Operator: m.Operator,
		AuthContext: m.Context[bub.AuthContextKey], Message: in.Message, Timezone: cmp.Or(in.Timezone, p.cfg.Timezone),
	}
	switch {
	case j.Session.Temporary():
		return j, newInputError("cannot schedule a job in a temporary session: the session ends before the job runs")
	case state.Message.Workspace != "": // The kernel clears it for the process's workspace.
		return j, newInputError("cannot add a job in workspace %s: jobs run in the process's workspace, %s", state.Workspace, p.host.Workspace())
	case strings.TrimSpace(in.Message) == "" || len(in.Message) > maxMessageBytes:
		return j, newInputError("message must be between 1 and %d bytes", maxMessageBytes)
	case min(in.AfterSeconds, in.IntervalSeconds) < 0 || max(in.AfterSeconds, in.IntervalSeconds) > maxDelaySeconds:
		return j, newInputError("after_seconds and interval_seconds must be between 1 second and 10 years")
	case in.AfterSeconds > 0:
		j.Next = now.Add(time.Duration(in.AfterSeconds) * time.Second)
	case in.IntervalSeconds > 0:
		j.Interval, j.Next = in.IntervalSeconds, now.Add(time.Duration(in.IntervalSeconds)*time.Second)
	case in.Cron != "":
		j.Cron = in.Cron
		j.Next, err = findNextCronTime(j.Cron, j.Timezone, now)
		return j, err
	default:
		return j, newInputError("no schedule: set after_seconds or interval_seconds (at least 1), or cron")
	}
	_, err = loadLocation(j.Timezone)
	return j, err
}

// List returns the scheduled messages of this conversation, earliest first.
//
//bub:tool schedule.list readonly
func (p *Plugin) List(ctx context.Context, state *bub.State) (string, error) {
	jobs, _, err := p.store.listJobs(ctx, state.Session)
	if err != nil {
		return "", err
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return a.Next.Compare(b.Next) })
	var lines []string
	for _, j := range jobs {
		lines = append(lines, fmt.Sprintf("%s next=%s msg=%s", j.ID, j.formatNextRun(), strings.Join(strings.Fields(j.Message), " ")))
	}
	return cmp.Or(strings.Join(lines, "\n"), "(no scheduled jobs)"), nil
}

// Remove cancels a scheduled message of this conversation.
//
//bub:tool schedule.remove
func (p *Plugin) Remove(ctx context.Context, state *bub.State, in JobArgs) (string, error) {
	_, err := p.editJob(ctx, state, in.JobID, func(j *job) { j.Next, j.Triggered = time.Time{}, time.Time{} })
	if err != nil {
		return "", err
	}
	return "removed: " + in.JobID, nil
}

// Trigger sends a scheduled message of this conversation once, right after this turn, without changing its
// schedule.
//
//bub:tool schedule.trigger
func (p *Plugin) Trigger(ctx context.Context, state *bub.State, in JobArgs) (string, error) {
	j, err := p.editJob(ctx, state, in.JobID, func(j *job) { j.Triggered = time.Now().UTC() })
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("triggered: %s (next scheduled run: %s)", j.ID, j.formatNextRun()), nil
}

// editJob applies edit to job id, if the turn in state is authorized to modify it.
func (p *Plugin) editJob(ctx context.Context, state *bub.State, id string, edit func(*job)) (job, error) {
	j, err := p.store.updateJob(ctx, id, func(j *job) error {
		if j.Session != state.Session {
			return newNotFoundError(id)
		}
		if j.Operator && !state.Message.Operator {
			return newInputError("job %s was created by an operator, so only an operator can remove or trigger it", id)
		}
		edit(j)
		return nil
	})
	if err == nil {
		p.notifyScheduler(ctx)
	}
	return j, err
}

// notifyScheduler signals a job change to the scheduler in this or another process.
func (p *Plugin) notifyScheduler(ctx context.Context) {
	if err := p.store.incrementRevision(ctx); err != nil {
		p.log.Warn("failed to update job revision; scheduler may detect the change late", "error", err)
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func newInputError(format string, args ...any) error {
	return bub.Errorf(bub.ErrorInvalidInput, format, args...)
}
