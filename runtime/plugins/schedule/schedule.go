// Package schedule lets the agent send itself messages later: once, at an
// interval, or by a cron expression.
package schedule

import (
	"log/slog"
	"sync"
	"time"
	_ "time/tzdata" // Small containers and Windows have no time zones of their own.

	"github.com/bubgen/bubgen/runtime/bub"
)

// Config holds the scheduler's settings.
type Config struct {
	// Timezone is the default IANA time zone of jobs, such as Europe/Paris. If empty, the local time zone is used.
	Timezone string
	// MaxJobs is the maximum number of jobs across all sessions.
	MaxJobs int `default:"10000"`
	// MaxSessionJobs is the maximum number of jobs in one session.
	MaxSessionJobs int `default:"100"`
	// MaxRunsPerHour is the maximum number of job runs per hour in one session.
	MaxRunsPerHour int `default:"120"`
}

// Validate returns an error if Timezone is unknown or a limit is less than 1.
func (c Config) Validate() error {
	if _, err := loadLocation(c.Timezone); err != nil {
		return bub.Errorf(bub.ErrorConfig, "schedule.timezone: %w", err)
	}
	if min(c.MaxJobs, c.MaxSessionJobs, c.MaxRunsPerHour) < 1 {
		return bub.Errorf(bub.ErrorConfig, "schedule.max_jobs, max_session_jobs and max_runs_per_hour must each be 1 or more")
	}
	return nil
}

// Plugin provides the scheduler and its tools.
type Plugin struct {
	cfg   Config
	log   *slog.Logger
	host  bub.Host
	store store

	// addMu serializes Add, so that parallel calls cannot exceed a job limit.
	addMu sync.Mutex
	// changed wakes this process's scheduler.
	changed chan struct{}
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	return &Plugin{cfg: cfg, log: log, host: host, store: store{host, log}, changed: make(chan struct{}, 1)}
}

// ProvideChannels returns the background service that runs jobs.
//
//bub:provides schedule
func (p *Plugin) ProvideChannels() []bub.Channel { return []bub.Channel{service{p}} }

func loadLocation(zone string) (*time.Location, error) {
	if zone == "" {
		return time.Local, nil
	}
	loc, err := time.LoadLocation(zone)
	if err != nil {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "unknown time zone %q: use an IANA name, such as Asia/Shanghai or UTC", zone)
	}
	return loc, nil
}
