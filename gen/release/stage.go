package release

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const (
	checksumsName = "checksums.txt"
	stagePrefix   = ".unfinished-"
)

// A stage holds a release's files until all are complete. It is a subdirectory of the output directory, so that a
// rename publishes each file.
type stage struct {
	// createdOutputDir reports whether outputDir did not exist before this release.
	outputDir        string
	createdOutputDir bool
	dir              string
	// lock distinguishes a stage in use from one that a killed process left.
	lock *flock.Flock

	mu        sync.Mutex
	checksums map[string][]byte // Keyed by file name.
}

func newStage(outputDir string) (*stage, error) {
	entries, err := os.ReadDir(outputDir)
	s := &stage{outputDir: outputDir, createdOutputDir: errors.Is(err, fs.ErrNotExist), checksums: map[string][]byte{}}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagePrefix) {
			removeIfUnlocked(filepath.Join(outputDir, entry.Name()))
		}
	}
	if err := os.MkdirAll(outputDir, 0o777); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(outputDir, stagePrefix); err != nil {
		return nil, err
	}
	s.lock = newStageLock(s.dir)
	if err := s.lock.Lock(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func newStageLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "lock")) }

// removeIfUnlocked removes the stage in dir unless a process holds its lock. After a failure, the next release
// retries.
func removeIfUnlocked(dir string) {
	lock := newStageLock(dir)
	if free, _ := lock.TryLock(); free && lock.Unlock() == nil {
		_ = os.RemoveAll(dir)
	}
}

// close removes the stage and every unpublished file.
func (s *stage) close() error {
	err := errors.Join(s.lock.Unlock(), os.RemoveAll(s.dir))
	if s.createdOutputDir {
		_ = os.Remove(s.outputDir) // This fails, as intended, unless the directory is empty.
	}
	return err
}

// createTempDir creates a directory for files that are not published.
func (s *stage) createTempDir() (string, error) { return os.MkdirTemp(s.dir, "") }

// getStagedPath and getBackupPath return the paths in the stage of the new file and of the file that it replaces.
func (s *stage) getStagedPath(name string) string { return filepath.Join(s.dir, name+".new") }
func (s *stage) getBackupPath(name string) string { return filepath.Join(s.dir, name+".old") }

// addFile stages the file name with the content from write. It is safe for concurrent use.
func (s *stage) addFile(name string, write func(io.Writer) error) error {
	f, err := os.OpenFile(s.getStagedPath(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	sum := sha256.New()
	w := bufio.NewWriterSize(io.MultiWriter(f, sum), 1<<16)
	if err = write(w); err == nil {
		err = errors.Join(w.Flush(), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checksums[name] = sum.Sum(nil)
	return nil
}

func (s *stage) addContent(name string, content []byte) error {
	return s.addFile(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// addChecksumsFile stages the checksums file, and returns the names of the files that it lists.
func (s *stage) addChecksumsFile() ([]string, error) {
	names := slices.Sorted(maps.Keys(s.checksums))
	return names, s.addFile(checksumsName, func(w io.Writer) error {
		for _, name := range names {
			fmt.Fprintf(w, "%x  %s\n", s.checksums[name], name)
		}
		return nil
	})
}

// publishFiles moves the staged files into the output directory. If a move fails, it reverts the earlier ones.
func (s *stage) publishFiles(names []string) error {
	type move struct{ from, to string }
	var moves []move
	for _, name := range names {
		final := filepath.Join(s.outputDir, name)
		// A directory is not backed up, so the next move fails.
		if info, err := os.Lstat(final); err == nil && !info.IsDir() {
			moves = append(moves, move{final, s.getBackupPath(name)})
		}
		moves = append(moves, move{s.getStagedPath(name), final})
	}
	for i, m := range moves {
		if err := os.Rename(m.from, m.to); err != nil {
			for _, done := range slices.Backward(moves[:i]) {
				err = errors.Join(err, os.Rename(done.to, done.from))
			}
			return fmt.Errorf("moving the release files to the output directory: %w", err)
		}
	}
	return nil
}
