//go:build unix

package child

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchdogScript reads a process group ID from stdin, and terminates that group when stdin closes. Only the agent
// holds the write end, so stdin closes however the agent exits.
const watchdogScript = `read group || exit; read _; kill -s TERM -- "-$group" && sleep 2 && kill -s KILL -- "-$group"`

// A group is a process group and its watchdog shell.
type group struct {
	id       int
	watchdog *exec.Cmd // nil on a system without a shell
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	watchdog, watchdogInput := startWatchdog()
	g := &group{watchdog: watchdog}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	// Start a new session, so that a password prompt fails instead of reading from the user's terminal.
	cmd.SysProcAttr.Setsid = true
	if watchdog == nil {
		dieWithParent(cmd.SysProcAttr)
	}
	if err := cmd.Start(); err != nil {
		g.releaseResources()
		return nil, err
	}
	g.id = cmd.Process.Pid
	if watchdog != nil {
		fmt.Fprintln(watchdogInput, g.id)
	}
	return g, nil
}

func startWatchdog() (*exec.Cmd, io.Writer) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript)
	watchdog.Dir, watchdog.Env = "/", []string{"PATH=/usr/bin:/bin"}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // A signal to the agent's process group must not reach the watchdog.
	watchdogInput, err := watchdog.StdinPipe()
	if err != nil || watchdog.Start() != nil {
		return nil, nil
	}
	return watchdog, watchdogInput
}

func (g *group) sendInterrupt() {
	g.sendSignal(syscall.SIGTERM)
	g.sendSignal(syscall.SIGCONT) // A stopped process handles SIGTERM only after SIGCONT.
}

func (g *group) sendKill() { g.sendSignal(syscall.SIGKILL) }

func (g *group) sendSignal(sig syscall.Signal) {
	_ = syscall.Kill(-g.id, sig) // This fails only if the group is empty.
}

// isEmpty reports whether all processes of the group have exited. Call it only after waiting for the leader.
func (g *group) isEmpty() bool {
	for { // Reap orphans, which the agent inherits if it is PID 1 in a container.
		if pid, _ := syscall.Wait4(-g.id, nil, syscall.WNOHANG, nil); pid <= 0 {
			return errors.Is(syscall.Kill(-g.id, 0), syscall.ESRCH)
		}
	}
}

func (g *group) releaseResources() {
	if g.watchdog != nil {
		_ = g.watchdog.Process.Kill()
		_ = g.watchdog.Wait() // The error only reports the kill.
	}
}
