//go:build unix

package files_test

import (
	"os"
	"testing"

	"github.com/bubgen/bubgen/runtime/plugins/files"
)

func TestUndoRestoresModeOfDeletedFile(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	path := d.resolvePath("private.sh")
	d.createFile("private.sh", "old")
	d.requireNoError(os.Chmod(path, 0o700))
	d.callEdit("private.sh", "old", "new", 0)
	d.requireNoError(os.Remove(path))

	d.assertText(d.callUndo(true), "restored private.sh")
	info, err := os.Stat(path)
	d.requireNoError(err)
	d.assertText(info.Mode().String(), "-rwx------")
}
