package recordfile

import (
	"errors"
	"path/filepath"
	"sync"
)

// maxSyncedFiles bounds a syncCache. It exceeds the number of records that a gateway updates concurrently.
const maxSyncedFiles = 4096

// A fileState identifies the content of a record's file. The zero value is that of a missing file.
type fileState struct {
	size int
	// checksum is the CRC-32 of the last frame.
	checksum uint32
}

// A syncCache holds the states in which this process has synced files and their directory entries. A file in any
// other state may have been left by a writer that crashed, or whose sync failed.
type syncCache struct {
	mu     sync.Mutex
	states map[string]fileState
}

// takeState removes the state of path, and returns it.
func (c *syncCache) takeState(path string) fileState {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.states[path]
	delete(c.states, path)
	return state
}

func (c *syncCache) addState(path string, state fileState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states == nil || len(c.states) >= maxSyncedFiles {
		c.states = map[string]fileState{}
	}
	c.states[path] = state
}

// A fileChange is a write or a removal that is not yet durable.
type fileChange struct {
	path  string
	state fileState
	// isEntrySynced is true if the file's directory entry is already durable.
	isEntrySynced bool
}

func (s *Store) syncChanges(changes []fileChange) error {
	var errs []error
	dirs := map[string]bool{}
	for _, c := range changes {
		if c.state.size > 0 {
			errs = append(errs, s.syncFile(c.path))
		}
		if !c.isEntrySynced {
			dirs[filepath.Dir(c.path)] = true
		}
	}
	for dir := range dirs {
		errs = append(errs, s.syncDir(dir))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, c := range changes {
		if c.state.size > 0 {
			s.synced.addState(c.path, c.state)
		} else {
			s.synced.takeState(c.path)
		}
	}
	return nil
}
