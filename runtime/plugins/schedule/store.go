package schedule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	jobBucket = "schedule.jobs"
	jobFormat = 1
)

// A store persists each job as one record. A separate revision record changes whenever a tool modifies a job, so
// that a scheduler needs to poll only that record.
type store struct {
	host bub.Host
	log  *slog.Logger
}

func getRevisionKey() record.Key     { return record.Key{Bucket: "schedule.stamp", ID: "jobs"} }
func getJobKey(id string) record.Key { return record.Key{Bucket: jobBucket, ID: id} }

func (s store) getRecord(ctx context.Context, key record.Key) (record.Record, error) {
	records, err := s.host.Records(ctx)
	if err != nil {
		return record.Record{}, err
	}
	return records.Get(ctx, key)
}

func (s store) writeRecord(ctx context.Context, change record.Change) error {
	records, err := s.host.Records(ctx)
	if err != nil {
		return err
	}
	return records.Write(ctx, change)
}

// getRevision returns a number that changes whenever a tool modifies a job.
func (s store) getRevision(ctx context.Context) (int64, error) {
	r, err := s.getRecord(ctx, getRevisionKey())
	return r.Version, err
}

func (s store) incrementRevision(ctx context.Context) error {
	return s.writeRecord(ctx, record.Put(getRevisionKey(), []byte("{}")))
}

// listJobs returns the jobs of session, or all if it is empty, sorted by ID, and the number of all jobs. It logs and
// skips records that it cannot decode.
func (s store) listJobs(ctx context.Context, session bub.SessionID) (jobs []job, totalCount int, err error) {
	records, err := s.host.Records(ctx)
	if err != nil {
		return nil, 0, err
	}
	for r, err := range record.Scan(ctx, records, jobBucket) {
		if err != nil {
			return nil, 0, err
		}
		if j, err := decodeJob(r); err != nil {
			s.log.Warn("skipping job: cannot decode record", "error", err)
		} else if totalCount++; session == "" || j.Session == session {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b job) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(jobs, func(a, b job) bool { return a.ID == b.ID }), totalCount, nil
}

// saveJob writes j, or returns [record.ErrConflict] if its record has changed since it was read. It deletes a job
// that has no further runs.
func (s store) saveJob(ctx context.Context, j job) (err error) {
	change := record.Change{Key: getJobKey(j.ID), If: j.version}
	if !j.getDueTime().IsZero() {
		j.Format = jobFormat
		if change.Value, err = json.Marshal(j); err != nil {
			return err
		}
	}
	return s.writeRecord(ctx, change)
}

// updateJob applies change to job id atomically, retrying on conflict, and returns the updated job.
func (s store) updateJob(ctx context.Context, id string, change func(*job) error) (job, error) {
	for {
		r, err := s.getRecord(ctx, getJobKey(id))
		if err != nil {
			return job{}, err
		}
		if r.Version == 0 {
			return job{}, newNotFoundError(id)
		}
		j, err := decodeJob(r)
		if err == nil {
			err = change(&j)
		}
		if err == nil {
			err = s.saveJob(ctx, j)
		}
		if !errors.Is(err, record.ErrConflict) {
			return j, err
		}
	}
}

func newNotFoundError(id string) error { return bub.Errorf(bub.ErrorNotFound, "job not found: %s", id) }

func decodeJob(r record.Record) (job, error) {
	j := job{version: r.Version}
	err := json.Unmarshal(r.Value, &j)
	if j.Format > jobFormat {
		return j, fmt.Errorf("job %s has the format of a newer release", r.Key.ID)
	}
	if err != nil {
		return j, fmt.Errorf("decoding job %s: %w", r.Key.ID, err)
	}
	return j, nil
}
