package shell

import (
	"crypto/rand"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	maxPerSession = 32  // concurrently running jobs
	maxJobs       = 256 // across all sessions; the oldest finished job is evicted
)

// A jobTable holds the running commands and the finished background commands.
type jobTable struct {
	mu     sync.Mutex
	all    []*job // oldest first
	closed bool
}

func (s *jobTable) startJob(session bub.SessionID, cmd *exec.Cmd, filter *outputFilter) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.reserveSlot(session); err != nil {
		return nil, err
	}
	// The ID is random, so that an ID recorded on a tape never matches a shell of a later process.
	j := &job{id: "bash-" + strings.ToLower(rand.Text()[:8]), session: session, filter: filter}
	if err := j.startProcess(cmd); errors.Is(err, syscall.E2BIG) {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "cmd exceeds the system's argument length limit; write it to a file and run that")
	} else if err != nil {
		return nil, bub.Errorf(bub.ErrorTool, "cannot start the shell: %w", err)
	}
	s.all = append(s.all, j)
	return j, nil
}

func (s *jobTable) reserveSlot(session bub.SessionID) error {
	if s.closed {
		return bub.Errorf(bub.ErrorTemporary, "the agent is shutting down")
	}
	if running := s.listRunning(session); len(running) >= maxPerSession {
		return bub.Errorf(bub.ErrorTool, "this session has %d shells running; stop one with bash.kill: %s", len(running), formatJobIDs(running))
	}
	if len(s.all) < maxJobs {
		return nil
	}
	finishedIndex := slices.IndexFunc(s.all, func(j *job) bool { return !j.isRunning() })
	if finishedIndex < 0 {
		return bub.Errorf(bub.ErrorTemporary, "the agent has %d shells running; try again when one has ended", maxJobs)
	}
	s.all = slices.Delete(s.all, finishedIndex, finishedIndex+1)
	return nil
}

// listRunning returns the running jobs of session. The caller must hold s.mu.
func (s *jobTable) listRunning(session bub.SessionID) []*job {
	return slices.DeleteFunc(slices.Clone(s.all), func(j *job) bool { return j.session != session || !j.isRunning() })
}

// findJob returns the job with the given id, only if it belongs to session.
func (s *jobTable) findJob(session bub.SessionID, id string) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.all, func(j *job) bool { return j.session == session && j.id == id }); i >= 0 {
		return s.all[i], nil
	}
	return nil, bub.Errorf(bub.ErrorNotFound, "this session has no shell %q; running: %s", id, formatJobIDs(s.listRunning(session)))
}

func (s *jobTable) removeJob(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(other *job) bool { return other == j })
}

// removeSessionJobs removes the jobs of session and returns the running ones, which the caller must stop.
func (s *jobTable) removeSessionJobs(session bub.SessionID) []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	running := s.listRunning(session)
	s.all = slices.DeleteFunc(s.all, func(j *job) bool { return j.session == session })
	return running
}

// close removes and returns all jobs, which the caller must stop. Afterwards startJob fails.
func (s *jobTable) close() []*job {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.all
	s.all, s.closed = nil, true
	return all
}

func formatJobIDs(jobs []*job) string {
	if len(jobs) == 0 {
		return "none"
	}
	names := make([]string, len(jobs))
	for i, j := range jobs {
		names[i] = j.id
	}
	return strings.Join(names, ", ")
}
