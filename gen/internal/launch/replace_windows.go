package launch

import (
	"errors"
	"os"
	"os/exec"
)

// ReplaceProcess runs binary with args, env and the current standard streams, and returns its exit status. Windows
// cannot replace a process.
func ReplaceProcess(binary string, args, env []string) (int, error) {
	cmd := exec.Command(binary, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}
