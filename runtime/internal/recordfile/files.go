package recordfile

import (
	"os"
	"runtime"

	"github.com/bubgen/bubgen/runtime/internal/disk"
)

const (
	fileMode = 0o600
	dirMode  = 0o700

	// openFileBlocksRemoval is true if a file cannot be removed or replaced while any process has it open.
	openFileBlocksRemoval = runtime.GOOS == "windows"
)

func openFile(path string, flag int) (*os.File, error) {
	return os.OpenFile(path, flag|disk.NoPoll, fileMode)
}
