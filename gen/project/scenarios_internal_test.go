package project

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/filesystem"
)

func TestOnlyRunnersPastTheRetentionAreRemoved(t *testing.T) {
	cache, now := t.TempDir(), time.Now()
	for name, age := range map[string]time.Duration{"current": 2 * runnerRetention, "recent": time.Hour, "unused": 2 * runnerRetention} {
		dir := filepath.Join(cache, name)
		if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(dir, now.Add(-age), now.Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	removeUnusedRunners(filepath.Join(cache, "current"), now)
	for name, expected := range map[string]bool{"current": true, "recent": true, "unused": false} {
		if got := filesystem.Exists(filepath.Join(cache, name)); got != expected {
			t.Errorf("%s exists: %v, expected %v", name, got, expected)
		}
	}
}
