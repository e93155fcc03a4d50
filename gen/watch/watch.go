// Package watch rebuilds an agent after each change to its source, and restarts it if the binary changed.
package watch

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"
)

// shutdownTimeout is how long an agent may take to exit before it is killed. It exceeds the agent's default
// timeout for running turns.
const shutdownTimeout = 30 * time.Second

// A Loop builds and runs one agent.
type Loop struct {
	// Inputs are the inputs that are known before the first build.
	Inputs Inputs
	// Build returns the binary's path and the inputs that it discovered. On failure, it writes the error to log
	// and returns an empty path.
	Build func(ctx context.Context, log io.Writer) (binary string, discovered Inputs)
	// Args and Env are passed to the agent, which inherits the standard streams.
	Args, Env []string
}

// Run blocks until ctx is canceled, and then stops the agent.
func (l Loop) Run(ctx context.Context) error {
	w, err := New()
	if err != nil {
		return err
	}
	defer w.Close()
	w.Add(l.Inputs)
	log := newTerminal(os.Stdin, os.Stderr)
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	stop := func(bool) {}
	defer func() {
		signal.Stop(interrupts)
		// Ctrl-C also signals the agent, and a second signal would abort its graceful shutdown.
		stop(len(interrupts) > 0 && term.IsTerminal(int(os.Stdin.Fd())))
	}()

	var runningSum uint64 // The checksum of the most recently started binary.
	for lastBuildFailed := false; ; {
		if err := w.TakeSnapshot(); err != nil { // Before the build reads any file, so that no edit is missed.
			return err
		}
		binary, discovered := l.Build(ctx, log)
		if w.Add(discovered); ctx.Err() != nil {
			return ctx.Err()
		}
		switch sum, _ := computeChecksum(w.seed, binary); {
		case binary == "":
			fmt.Fprintln(log, "bubgen: build failed; agent not restarted; waiting for a change")
		case sum != runningSum:
			if runningSum != 0 {
				fmt.Fprintln(log, "bubgen: restarting")
			}
			stop(false)
			stop, runningSum = l.startAgent(binary, log), sum
		case lastBuildFailed:
			fmt.Fprintln(log, "bubgen: build succeeded; binary unchanged, agent not restarted")
		}
		lastBuildFailed = binary == ""
		if err := w.Wait(ctx); err != nil {
			return err
		}
	}
}

// startAgent starts binary. stop blocks until it exits, which frees its ports and locks for the next process. If
// isSignaled is true, stop sends no SIGTERM.
func (l Loop) startAgent(binary string, log *terminal) (stop func(isSignaled bool)) {
	ctx, cancel := context.WithCancel(context.Background())
	var skipSignal atomic.Bool
	cmd := exec.CommandContext(ctx, binary, l.Args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Env, os.Stdin, os.Stdout, os.Stderr
	cmd.WaitDelay, cmd.Cancel = shutdownTimeout, func() error {
		if !skipSignal.Load() && cmd.Process.Signal(syscall.SIGTERM) != nil { // Windows has no SIGTERM.
			return cmd.Process.Kill()
		}
		return nil
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer log.restoreMode()
		switch err := cmd.Run(); {
		case ctx.Err() != nil:
		case err != nil:
			fmt.Fprintf(log, "bubgen: agent failed (%v); waiting for a change\n", err)
		default:
			fmt.Fprintln(log, "bubgen: agent exited; waiting for a change")
		}
	}()
	return func(isSignaled bool) {
		skipSignal.Store(isSignaled)
		cancel()
		<-done
	}
}
