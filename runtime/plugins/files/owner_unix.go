//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner sets the owner and group of f to those of old, as far as the current user is permitted to.
func copyOwner(f *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && f.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = f.Chown(-1, int(stat.Gid))
	}
}
