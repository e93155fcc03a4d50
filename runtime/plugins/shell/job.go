package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
)

// descendantExitTimeout is how long a finished command's descendants have to exit before they are treated as a
// background shell.
const descendantExitTimeout = 250 * time.Millisecond

// A job is one command and its descendant processes.
type job struct {
	id      string
	session bub.SessionID
	process *child.Process
	output  outputBuffer
	filter  *outputFilter
	done    chan struct{} // closed when every process has ended and the output is complete
}

func (j *job) startProcess(cmd *exec.Cmd) error {
	r, w, err := os.Pipe() // One pipe keeps the two streams in order.
	if err != nil {
		return err
	}
	defer w.Close()
	cmd.Stdout, cmd.Stderr = w, w
	if j.process, err = child.Start(cmd); err != nil {
		r.Close()
		return err
	}
	j.done = make(chan struct{})
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer r.Close()
		_, _ = io.Copy(&j.output, r) // A read error also ends the output.
	}()
	go func() {
		defer close(j.done)
		<-j.process.GroupExited()
		select {
		case <-drained:
		case <-time.After(child.ShutdownTimeout): // A daemon outside the group still holds the pipe, and closing the pipe could kill it.
		}
		j.output.markFinished()
	}()
	return nil
}

// waitForOutput waits for the remaining output of a shell that has exited. It returns after descendantExitTimeout
// if descendants are still running.
func (j *job) waitForOutput() {
	select {
	case <-j.process.GroupExited():
		<-j.done
	case <-time.After(descendantExitTimeout):
	}
}

func (j *job) stopProcesses() {
	j.process.Stop(child.ShutdownTimeout)
	<-j.done
}

func stopAll(jobs []*job) {
	var stopping sync.WaitGroup
	for _, j := range jobs {
		stopping.Go(j.stopProcesses)
	}
	stopping.Wait()
}

func (j *job) isRunning() bool {
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// waitForExitCode waits for the shell process and returns its exit code. As in shells, death by signal N gives
// 128+N.
func (j *job) waitForExitCode() int {
	err := j.process.Wait()
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return -1
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}

func (j *job) formatStatus() string {
	if j.isRunning() {
		return fmt.Sprintf("id: %s\nstatus: running", j.id)
	}
	return fmt.Sprintf("id: %s\nstatus: exited\nexit_code: %d", j.id, j.waitForExitCode())
}
