package recordfile_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/internal/recordfile"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

var key = record.Key{Bucket: "schedule", ID: "job/1"}

func TestConformance(t *testing.T) {
	bubtest.TestRecords(t, func(t *testing.T) record.Store { return recordfile.New(filepath.Join(t.TempDir(), "home", "records")) })
}

func TestCrashes(t *testing.T) {
	bubtest.TestRecordsCrashes(t, t.TempDir, func(_ *testing.T, dir string) record.Store { return recordfile.New(dir) })
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertRecord(t *testing.T, store record.Store, value string, version int64) {
	t.Helper()
	if r, err := store.Get(t.Context(), key); err != nil || string(r.Value) != value || r.Version != version {
		t.Fatalf("got %.20q at version %d, %v; expected %.20q at %d", r.Value, r.Version, err, value, version)
	}
}

// listRecordFiles returns the files under dir except the two shared lock files, and checks that no file or
// directory has group or other permissions.
func listRecordFiles(t *testing.T, dir string) (paths []string) {
	t.Helper()
	assertNoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		assertNoError(t, err)
		info, err := d.Info()
		assertNoError(t, err)
		if info.Mode().Perm()&0o077 != 0 && path != dir && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if !d.IsDir() && d.Name() != "write.lock" && d.Name() != "leases.lock" {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func TestNoFilesOrDescriptorsLeak(t *testing.T) {
	dir := t.TempDir()
	store := recordfile.New(dir)
	countDescriptors := func() int {
		open, _ := os.ReadDir("/proc/self/fd") // The count is 0 on systems without /proc.
		return len(open)
	}
	before := countDescriptors()
	expectedFileCount := 2 // The record's file, and the lease's.
	if runtime.GOOS == "linux" {
		expectedFileCount = 1
	}
	for i := range 500 {
		key := record.Key{Bucket: "inbox", ID: fmt.Sprint(i)}
		lease, err := store.TryLease(t.Context(), key.ID, record.Put(key, []byte("accepted")))
		assertNoError(t, err)
		if i == 0 && len(listRecordFiles(t, dir)) != expectedFileCount {
			t.Fatalf("expected %d files, got %q", expectedFileCount, listRecordFiles(t, dir))
		}
		assertNoError(t, lease.Release(t.Context(), record.Delete(key)))
	}
	if files, open := listRecordFiles(t, dir), countDescriptors()-before; len(files) > 0 || open > 0 {
		t.Errorf("%d files and %d descriptors leaked", len(files), open)
	}
}

func TestRecordFileIsCompacted(t *testing.T) {
	dir := t.TempDir()
	store := recordfile.New(dir)
	value := strings.Repeat("x", 1000)
	for range 100 {
		assertNoError(t, store.Write(t.Context(), record.Put(key, []byte(value))))
	}
	assertRecord(t, store, value, 100)
	info, err := os.Stat(listRecordFiles(t, dir)[0])
	assertNoError(t, err)
	if info.Size() > 20_000 {
		t.Errorf("the file has %d bytes", info.Size())
	}
}

// A power failure leaves a prefix of the file, possibly padded with zeros.
func TestTornWriteKeepsPreviousVersion(t *testing.T) {
	dir := t.TempDir()
	store := recordfile.New(dir)
	values := []string{"", "first", "again"}
	assertNoError(t, store.Write(t.Context(), record.Put(key, []byte(values[1])), record.Put(key, []byte(values[2]))))
	path := listRecordFiles(t, dir)[0]
	content, err := os.ReadFile(path)
	assertNoError(t, err)
	for length := range len(content) {
		for _, zeros := range []int{0, len(content) - length, 4096} {
			assertNoError(t, os.WriteFile(path, append(bytes.Clone(content[:length]), make([]byte, zeros)...), 0o600))
			version := length / (len(content) / 2)
			assertRecord(t, store, values[version], int64(version))
			if listed, err := tape.Collect(store.List(t.Context(), key.Bucket)); err != nil || len(listed) != version {
				t.Fatalf("truncated at %d: List = %v, %v", length, listed, err)
			}
			assertNoError(t, store.Write(t.Context(), record.Change{Key: key, Value: []byte("next"), If: int64(version)}))
			assertRecord(t, store, "next", int64(version)+1)
		}
	}
}

func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	assertNoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	store := recordfile.New(dir)
	assertRecord(t, store, `{"cron":"0 9 * * 1"}`, 2)
	assertNoError(t, store.Write(t.Context(), record.Change{Key: key, Value: []byte("new"), If: 2}))
	assertRecord(t, store, "new", 3)
}

func TestNewerFormatIsRejected(t *testing.T) {
	dir := t.TempDir()
	store := recordfile.New(dir)
	assertNoError(t, store.Write(t.Context(), record.Put(key, []byte("v"))))
	assertNoError(t, os.WriteFile(listRecordFiles(t, dir)[0], []byte("rec2 and who knows what"), 0o600))
	_, readErr := store.Get(t.Context(), key)
	for _, err := range []error{store.Write(t.Context(), record.Put(key, []byte("v"))), readErr} {
		if err == nil || !strings.Contains(err.Error(), "newer release") {
			t.Errorf("got %v", err)
		}
	}
}
