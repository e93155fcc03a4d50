//go:build !linux

package pgtest

import "syscall"

// prepareServerUser returns default attributes, so the server runs as the current user.
func prepareServerUser(...string) (*syscall.SysProcAttr, error) { return &syscall.SysProcAttr{}, nil }
