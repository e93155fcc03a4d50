package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bubgen/bubgen/runtime/internal/disk"
)

func TestSyncIgnoresMissingPath(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "gone")
	if err := errors.Join(disk.SyncFile(missing), disk.SyncDir(missing)); err != nil {
		t.Error(err)
	}
}

func TestMkdirAllSync(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "home", "records")
	file := filepath.Join(dir, "file")
	if err := errors.Join(disk.MkdirAllSync(dir, 0o700), disk.MkdirAllSync(dir, 0o700), os.WriteFile(file, nil, 0o600), disk.SyncFile(file)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{file, filepath.Join(file, "below")} {
		if err := disk.MkdirAllSync(path, 0o700); err == nil {
			t.Errorf("MkdirAllSync(%s) succeeded although a path element is a regular file", path)
		}
	}
}
