package recordfile

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/record"
)

// tryLockByte locks the byte at name's offset in the file at path, which stays empty. It is an open file
// description lock, so it also excludes other callers in this process, and closing another descriptor of the file
// does not release it.
func tryLockByte(path, name string) (unlock func() error, err error) {
	var f *os.File
	if err := disk.CreateWithParentDirs(path, dirMode, func() (err error) { f, err = openFile(path, os.O_CREATE|os.O_RDWR); return err }); err != nil {
		return nil, err
	}
	setLock := func(lockType int16) error {
		return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: lockType, Start: getLockOffset(name), Len: 1})
	}
	switch err = setLock(unix.F_WRLCK); {
	case err == nil:
		// Unlock explicitly: a child process shares the descriptor between fork and exec.
		return func() error { return errors.Join(setLock(unix.F_UNLCK), f.Close()) }, nil
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EACCES):
		err = record.ErrHeld
	case errors.Is(err, unix.EINVAL): // Some Linux emulation layers do not support OFD locks.
		err = errors.ErrUnsupported
	}
	_ = f.Close() // Nothing was written.
	return nil, err
}

// getLockOffset hashes name to one of 2⁶² offsets. It must not change, because different releases may share a
// home.
func getLockOffset(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 2)
}
