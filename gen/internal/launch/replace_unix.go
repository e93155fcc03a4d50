//go:build unix

package launch

import "syscall"

// ReplaceProcess executes binary with args and env in place of the current process. It returns only on error.
func ReplaceProcess(binary string, args, env []string) (int, error) {
	return 0, syscall.Exec(binary, append([]string{binary}, args...), env)
}
