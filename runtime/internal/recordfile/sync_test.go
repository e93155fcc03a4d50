package recordfile

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/record"
)

// A fakeDisk holds only synced data: the entries of each directory, and the content of each file.
type fakeDisk struct {
	names    map[string][]os.DirEntry
	contents map[string][]byte
}

func (d fakeDisk) syncFile(path string) error {
	data, err := os.ReadFile(path)
	d.contents[path] = data
	return filesystem.IgnoreNotExist(err)
}

func (d fakeDisk) syncDir(path string) error {
	names, err := os.ReadDir(path)
	d.names[path] = names
	return filesystem.IgnoreNotExist(err)
}

// recoverStore returns a store with the state that a power failure would leave.
func (d fakeDisk) recoverStore(t *testing.T) *Store {
	s := New(t.TempDir())
	for dir, names := range d.names {
		for _, name := range names {
			path := filepath.Join(s.dir, filepath.Base(dir), name.Name())
			err := errors.Join(os.MkdirAll(filepath.Dir(path), dirMode), os.WriteFile(path, d.contents[filepath.Join(dir, name.Name())], fileMode))
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return s
}

func TestCompletedWritesSurvivePowerFailure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	synced := fakeDisk{map[string][]os.DirEntry{}, map[string][]byte{}}
	s := New(t.TempDir())
	s.syncFile, s.syncDir = synced.syncFile, synced.syncDir
	keys := []record.Key{{Bucket: "a", ID: "1"}, {Bucket: "a", ID: "2"}, {Bucket: "b", ID: "1"}}

	for step := range 200 {
		changes := make([]record.Change, 1+random.IntN(3))
		for i := range changes {
			changes[i] = record.Delete(keys[random.IntN(len(keys))])
			if random.IntN(4) == 0 {
				changes[i].If = 0 // This may conflict after earlier changes were applied.
			}
			if random.IntN(8) > 0 {
				changes[i].Value = fmt.Append(nil, step, strings.Repeat(".", random.IntN(compactMinBytes/2)))
			}
		}
		if err := s.Write(t.Context(), changes...); err != nil && !errors.Is(err, record.ErrConflict) {
			t.Fatal(err)
		}
		restarted := synced.recoverStore(t)
		for _, key := range keys {
			expected, expectedErr := s.Get(t.Context(), key)
			got, gotErr := restarted.Get(t.Context(), key)
			if err := errors.Join(expectedErr, gotErr); err != nil || !reflect.DeepEqual(got, expected) {
				t.Fatalf("step %d: %v is at version %d, not %d (%v)", step, key, got.Version, expected.Version, err)
			}
		}
	}
}

func TestWriteReturnsSyncError(t *testing.T) {
	s := New(t.TempDir())
	s.syncFile = func(string) error { return syscall.EIO }
	if err := s.Write(t.Context(), record.Put(record.Key{Bucket: "a", ID: "1"}, []byte("v"))); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
}

func TestUpdateSyncsTheDirectoryUnlessThisStoreAlreadyHas(t *testing.T) {
	dir, key := t.TempDir(), record.Key{Bucket: "a", ID: "1"}
	var syncs []string
	var syncErr error
	newStore := func() *Store {
		s := New(dir)
		s.syncFile = func(string) error { syncs = append(syncs, "file"); return syncErr }
		s.syncDir = func(string) error { syncs = append(syncs, "directory"); return syncErr }
		return s
	}
	first, second := newStore(), newStore()
	for i, step := range []struct {
		store    *Store
		syncErr  error
		expected string
	}{
		{first, syscall.EIO, "file directory"},
		{first, nil, "file directory"},
		{first, nil, "file"},
		{second, syscall.EIO, "file directory"},
		{first, nil, "file directory"},
	} {
		syncs, syncErr = nil, step.syncErr
		isMissing := record.Change{Key: record.Key{Bucket: "b", ID: "1"}}
		err := step.store.Write(t.Context(), isMissing, record.Put(key, []byte("v")))
		if got := strings.Join(syncs, " "); got != step.expected || !errors.Is(err, step.syncErr) {
			t.Errorf("step %d synced %q (%v), expected %q", i, got, err, step.expected)
		}
	}
}
