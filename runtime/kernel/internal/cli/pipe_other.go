//go:build !linux

package cli

import "os"

// hasPipeData returns false: only Linux is asked for a pipe's unread bytes separately from its size.
func hasPipeData(*os.File) bool { return false }
