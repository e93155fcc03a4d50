//go:build unix

package chat

import (
	"io"
	"os"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"
)

// enableSequences is a no-op: Unix terminals always process escape sequences.
func enableSequences(*os.File) (undo func()) { return func() {} }

// redirectOutput redirects the process's writes to f into a pipe that read consumes, until undo is called. Crash
// output still goes to f. On failure, f is unchanged.
func redirectOutput(f *os.File, read func(io.Reader)) (undo func()) {
	fd := int(f.Fd())
	savedFD, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	saved := os.NewFile(uintptr(savedFD), f.Name())
	r, w, err := os.Pipe()
	if err != nil {
		_ = saved.Close()
		return func() {}
	}
	_ = debug.SetCrashOutput(saved, debug.CrashOptions{})
	_ = unix.Dup2(int(w.Fd()), fd)
	_ = w.Close()

	done := make(chan struct{})
	go func() {
		defer close(done)
		read(r)
	}()
	return func() {
		_ = unix.Dup2(savedFD, fd)
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		_ = r.SetReadDeadline(time.Now().Add(time.Second)) // A child may have inherited the pipe.
		<-done
		_, _ = r.Close(), saved.Close()
	}
}
