// Package child runs subprocesses so that they can be stopped together with their descendants, and do not outlive
// the agent.
//
// Each child gets its own process group without a controlling terminal, or a job object on Windows. A process that
// leaves its Unix process group, as a daemon does, cannot be stopped.
package child

import (
	"context"
	"errors"
	"os/exec"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// ShutdownTimeout is the default time for a process to exit after SIGTERM, before it is killed.
const ShutdownTimeout = 2 * time.Second

// FindProgram returns the path of program. If it is not found, the error is one line that ends with installHint,
// such as "install FFmpeg, or set eye.ffmpeg".
func FindProgram(program, installHint string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", bub.Errorf(bub.ErrorConfig, "cannot find the program %s; %s", program, installHint)
	}
	return path, nil
}

// A Process is a child process and its descendants.
type Process struct {
	cmd   *exec.Cmd
	group *group

	startWatcher sync.Once
	exited       chan struct{}
	err          error

	mu          sync.Mutex // prevents signalling a group that has been released
	groupExited chan struct{}
}

// Start starts cmd. cmd.Env must be set, normally from the Environ method of [bub.Settings], which omits the
// agent's secrets. The caller must call Stop, and must not call cmd.Wait. If cmd.WaitDelay is zero, it is set to
// [ShutdownTimeout].
func Start(cmd *exec.Cmd) (*Process, error) {
	if cmd.Env == nil {
		return nil, errors.New("child: cmd.Env is nil, so the process would inherit the agent's secrets")
	}
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = ShutdownTimeout
	}
	g, err := startGroup(cmd)
	if err != nil {
		return nil, err
	}
	return &Process{cmd: cmd, group: g, exited: make(chan struct{}), groupExited: make(chan struct{})}, nil
}

// Run runs cmd until it exits or ctx is cancelled, then stops its remaining processes. It returns the error of
// [exec.Cmd.Wait], or the context's cause.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p, err := Start(cmd)
	if err != nil {
		return err
	}
	defer p.Stop(ShutdownTimeout)
	select {
	case <-p.Exited():
		return p.Wait()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Exited returns a channel that is closed when the child itself has exited. As with [exec.Cmd.Wait], finish
// reading from a StdoutPipe before calling it.
func (p *Process) Exited() <-chan struct{} {
	p.startWatcher.Do(func() { go p.watchExit() })
	return p.exited
}

// GroupExited returns a channel that is closed when the child and all its descendants have exited. If no
// descendant outlives the child, it is closed no later than the channel of Exited.
func (p *Process) GroupExited() <-chan struct{} {
	p.Exited()
	return p.groupExited
}

// Wait waits until the child itself has exited, and returns as [exec.Cmd.Wait] does.
func (p *Process) Wait() error {
	<-p.Exited()
	return p.err
}

// Stop interrupts the whole group, kills its remaining processes after timeout, and returns when the child has
// exited. It may be called repeatedly and concurrently.
func (p *Process) Stop(timeout time.Duration) {
	p.callIfGroupExists(p.group.sendInterrupt)
	select {
	case <-p.GroupExited():
	case <-time.After(timeout):
		p.callIfGroupExists(p.group.sendKill)
		<-p.exited
		select {
		case <-p.groupExited:
		case <-time.After(time.Second): // Only zombies remain, on a system whose init does not reap orphans.
			p.callIfGroupExists(p.releaseGroup)
		}
	}
}

func (p *Process) watchExit() {
	if p.err = p.cmd.Wait(); errors.Is(p.err, exec.ErrWaitDelay) {
		p.err = nil // The child succeeded, but a descendant holds its output open.
	}
	p.callIfGroupExists(p.releaseIfEmpty)
	close(p.exited)
	// Poll, because no system signals that a group is empty, and the group ID must not be used after that.
	for backoff := time.Millisecond; ; backoff = min(2*backoff, 200*time.Millisecond) {
		select {
		case <-p.groupExited:
			return
		case <-time.After(backoff):
			p.callIfGroupExists(p.releaseIfEmpty)
		}
	}
}

func (p *Process) releaseIfEmpty() {
	if p.group.isEmpty() {
		p.releaseGroup()
	}
}

func (p *Process) callIfGroupExists(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.groupExited:
	default:
		f()
	}
}

func (p *Process) releaseGroup() {
	p.group.releaseResources()
	close(p.groupExited)
}
