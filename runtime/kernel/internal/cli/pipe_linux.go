package cli

import (
	"os"

	"golang.org/x/sys/unix"
)

// hasPipeData reports whether pipe has unread bytes.
func hasPipeData(pipe *os.File) bool {
	byteCount, err := unix.IoctlGetInt(int(pipe.Fd()), unix.TIOCINQ)
	return err == nil && byteCount > 0
}
