package workspace

import (
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

// Options are the environment of a command.
type Options struct {
	// Dir is the working directory.
	Dir string
	Env []string
	// CacheDir holds files that bubgen can regenerate.
	CacheDir string
	// Progress receives messages about slow steps and implicit changes.
	Progress io.Writer
	// Target is the platform to analyze and build for.
	Target manifest.Target
	// Downgrade allows replacing an SDK that is newer than this bubgen.
	Downgrade bool
}

// ResolvePath makes path absolute, relative to o.Dir.
func (o Options) ResolvePath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(o.Dir, path)
}

const (
	progressDelay    = 2 * time.Second
	progressInterval = 15 * time.Second
)

// StartStep prints description to o.Progress after progressDelay, and a reminder
// after each progressInterval, until stop is called.
func (o Options) StartStep(description string) (stop func()) {
	if gocmd.Getenv(o.Env, "BUBGEN_QUIET", "") != "" {
		return func() {}
	}
	stopped := make(chan struct{})
	var printer sync.WaitGroup
	printer.Go(func() {
		for delay, message := progressDelay, description+" ..."; ; delay, message = progressInterval, "still working ..." {
			select {
			case <-stopped:
				return
			case <-time.After(delay):
				fmt.Fprintln(o.Progress, message)
			}
		}
	})
	return func() {
		close(stopped)
		printer.Wait()
	}
}
