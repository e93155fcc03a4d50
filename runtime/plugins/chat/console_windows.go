package chat

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// enableSequences enables virtual terminal processing on out, which the legacy console disables by default.
func enableSequences(out *os.File) (undo func()) {
	handle := windows.Handle(out.Fd())
	var mode uint32
	if windows.GetConsoleMode(handle, &mode) != nil {
		return func() {}
	}
	_ = windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	return func() { _ = windows.SetConsoleMode(handle, mode) }
}

// redirectOutput is a no-op: Windows cannot redirect an open handle.
func redirectOutput(*os.File, func(io.Reader)) (undo func()) { return func() {} }
