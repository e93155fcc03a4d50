//go:build !linux && !darwin

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// Detect fails, because this system has no backend.
func Detect() (Backend, error) {
	return Backend{}, fmt.Errorf("the sandbox is not implemented on %s", runtime.GOOS)
}

// Confine makes cmd fail to start.
func (Backend) Confine(cmd *exec.Cmd, _ Policy) { _, cmd.Err = Detect() }
