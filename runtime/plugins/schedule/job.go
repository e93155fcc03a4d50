package schedule

import (
	"fmt"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A job is a message with its schedule. It runs once if neither Interval nor Cron is set.
type job struct {
	Format int    `json:"format"`
	ID     string `json:"id"`

	// The message is sent to the chat of the turn that created the job, with that turn's privileges, limited to
	// those that the sender still has.
	Session     bub.SessionID `json:"session_id"`
	Channel     string        `json:"channel"`
	ChatID      string        `json:"chat_id"`
	SenderID    string        `json:"sender_id,omitempty"`
	Operator    bool          `json:"operator,omitempty"`
	AuthContext string        `json:"pass,omitempty"`
	Message     string        `json:"message"`

	Interval int64  `json:"interval_seconds,omitempty"`
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`

	// Next is the next scheduled run time, and Triggered is the time at which an extra run was requested. Each
	// identifies its run, and changes only after that run.
	Next      time.Time `json:"next,omitzero"`
	Triggered time.Time `json:"triggered,omitzero"`

	// version is the record's version when it was read.
	version int64
}

// getDueTime returns the time of the job's next run.
func (j job) getDueTime() time.Time {
	if !j.Triggered.IsZero() {
		return j.Triggered
	}
	return j.Next
}

// buildEnvelope returns the message of the job's next run. Its ID is the same in every process, so repeated
// submissions run one turn.
func (j job) buildEnvelope() *bub.Envelope {
	metadata := map[string]string{"scheduled_job": j.ID}
	if j.AuthContext != "" {
		metadata[bub.AuthContextKey] = j.AuthContext
	}
	return &bub.Envelope{
		ID:      fmt.Sprintf("schedule-%s-%d", j.ID, j.getDueTime().UnixNano()),
		Channel: j.Channel, ChatID: j.ChatID, SenderID: j.SenderID, SessionID: j.Session,
		Content: j.Message, Context: metadata,
		Operator: j.Operator, Literal: true,
	}
}

// advanceSchedule moves the job past the run at due, and skips all runs missed before now.
func (j *job) advanceSchedule(due, now time.Time) (err error) {
	switch interval := time.Duration(j.Interval) * time.Second; {
	case j.Triggered.Equal(due):
		j.Triggered = time.Time{}
	case !j.Next.Equal(due):
	case j.Cron != "":
		j.Next, err = findNextCronTime(j.Cron, j.Timezone, due.Add(max(now.Sub(due), 0)))
	case interval > 0:
		j.Next = due.Add(max(now.Sub(due), 0).Truncate(interval) + interval)
	default:
		j.Next = time.Time{}
	}
	return err
}

// formatNextRun formats j.Next in the job's time zone, or returns "-" if no run is scheduled.
func (j job) formatNextRun() string {
	loc, err := loadLocation(j.Timezone)
	if err != nil || j.Next.IsZero() {
		return "-"
	}
	return j.Next.In(loc).Format(time.RFC3339)
}
