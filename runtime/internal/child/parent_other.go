//go:build unix && !linux

package child

import "syscall"

// dieWithParent does nothing. It is Linux's fallback for a missing watchdog shell, and other systems always have a
// shell.
func dieWithParent(*syscall.SysProcAttr) {}
