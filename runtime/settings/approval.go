package settings

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// A FileApproval is the user's approval of the content Text of the workspace file at Path. It is recorded in the
// agent's home directory, Home.
type FileApproval struct{ Home, Path, Text string }

// getRecord returns the path of the file that records a, and the content that it must have.
func (a FileApproval) getRecord() (path, content string) {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(a.Path)))
	return filepath.Join(a.Home, "trusted", name), fmt.Sprintf("v1 %x %s\n", sha256.Sum256([]byte(a.Text)), a.Path)
}

// Check reports whether a is recorded. If it is not, reason is a predicate for a message about the file.
func (a FileApproval) Check() (isApproved bool, reason string) {
	path, expected := a.getRecord()
	switch got, err := os.ReadFile(path); {
	case err != nil:
		return false, "is not approved"
	case string(got) != expected:
		return false, "has changed since it was approved"
	}
	return true, ""
}

// Save records a, replacing any approval of other content at a.Path.
func (a FileApproval) Save() error {
	path, content := a.getRecord()
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = atomicwriter.WriteFile(path, []byte(content), 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot record the approval of %s: %w", a.Path, err)
	}
	return nil
}
