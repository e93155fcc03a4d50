package recordfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bubgen/bubgen/runtime/record"
)

func TestLockOffsetIsStable(t *testing.T) {
	if got := getLockOffset("abc"); got != 0xba7816bf8f01cfea>>2 {
		t.Errorf("got %#x", got)
	}
}

func TestReadingLockFileDoesNotReleaseLease(t *testing.T) {
	store := New(t.TempDir())
	lease, err := store.TryLease(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(filepath.Join(store.dir, "leases.lock")); err != nil || len(data) > 0 {
		t.Fatalf("got %q, %v", data, err)
	}
	if _, err := store.TryLease(t.Context(), "a"); !errors.Is(err, record.ErrHeld) {
		t.Errorf("a second holder got %v", err)
	}
	if err := lease.Release(t.Context()); err != nil {
		t.Error(err)
	}
}
