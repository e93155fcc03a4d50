package files

import (
	"os"
	"path/filepath"
)

// IsDir reports whether path is a directory, following symbolic links.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// ResolveSymlinks is [filepath.EvalSymlinks], but returns path unchanged on error.
func ResolveSymlinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
