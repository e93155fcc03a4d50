package recordfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/record"
)

// On Linux the store uses byte-range locks, so its tests do not cover lock files.
func TestLockFileIsExclusiveAndRemovedOnUnlock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "leases", "a")
	var holders atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for acquiredCount := 0; acquiredCount < 50; {
				unlock, err := tryLockFile(path)
				if errors.Is(err, record.ErrHeld) {
					continue
				} else if err != nil {
					t.Error(err)
					return
				}
				acquiredCount++
				holders.Add(1)
				if _, err := tryLockFile(path); !errors.Is(err, record.ErrHeld) {
					t.Errorf("a second holder got %v", err)
				}
				if others := holders.Add(-1); others > 0 {
					t.Errorf("%d others hold the lock", others)
				}
				if err := unlock(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the lock file was not removed: %v", err)
	}
}
