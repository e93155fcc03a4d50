package pgtest

import (
	"os"
	"syscall"
)

// nobodyID is the user and group ID of the server when root runs the tests, since PostgreSQL refuses to run as
// root.
const nobodyID = 65534

// prepareServerUser makes the server's user the owner of files, and returns the attributes that start a process as
// that user. The process is signalled if the test process dies.
func prepareServerUser(files ...string) (*syscall.SysProcAttr, error) {
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return attr, nil
	}
	attr.Credential = &syscall.Credential{Uid: nobodyID, Gid: nobodyID}
	for _, file := range files {
		if err := os.Chown(file, nobodyID, nobodyID); err != nil {
			return nil, err
		}
	}
	return attr, nil
}
