package eye

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// A segmentState is the name of the directory that contains a segment. The directory is the segment's only state,
// so every transition is one atomic rename.
type segmentState string

const (
	stateLive    segmentState = "live"    // FFmpeg is writing the segment
	stateWaiting segmentState = "waiting" // not described yet
	stateDone    segmentState = "done"    // described in the daily log
	stateIdle    segmentState = "idle"    // no activity
	stateFailed  segmentState = "failed"  // could not be described
)

// listEvictionOrder returns the states in the order in which their segments are deleted to free space.
func listEvictionOrder() []segmentState {
	return []segmentState{stateIdle, stateDone, stateFailed, stateWaiting}
}

// A segment's file name is its start time in UTC. namePattern is for FFmpeg, and stemLayout for package time.
const (
	namePattern = "eye_%Y%m%d_%H%M%S.mp4"
	stemLayout  = "eye_20060102_150405"
	extension   = ".mp4"
)

// A segment is one recorded video file.
type segment struct {
	startAgent time.Time
	state      segmentState
	size       int64
}

func (s segment) formatStem() string { return s.startAgent.UTC().Format(stemLayout) }

func sumSizes(segments []segment) (total int64) {
	for _, s := range segments {
		total += s.size
	}
	return total
}

// A segmentStore is the directory that contains one subdirectory for each segmentState.
type segmentStore string

func (root segmentStore) getDir(s segmentState) string { return filepath.Join(string(root), string(s)) }

func (root segmentStore) getPath(s segment) string {
	return filepath.Join(root.getDir(s.state), s.formatStem()+extension)
}

func (root segmentStore) createDirs() error {
	for _, s := range append(listEvictionOrder(), stateLive) {
		if err := os.MkdirAll(root.getDir(s), 0o700); err != nil {
			return err
		}
	}
	return os.Chmod(string(root), 0o700) // FFmpeg creates world-readable files, so the directory must be private.
}

// listSegments returns the segments in state s, oldest first. It ignores other files.
func (root segmentStore) listSegments(s segmentState) ([]segment, error) {
	entries, err := os.ReadDir(root.getDir(s))
	var segments []segment
	for _, entry := range entries {
		stem, isVideo := strings.CutSuffix(entry.Name(), extension)
		start, err := time.Parse(stemLayout, stem)
		if err != nil || !isVideo {
			continue
		}
		if info, err := entry.Info(); err == nil { // The file may have been moved concurrently.
			segments = append(segments, segment{start, s, info.Size()})
		}
	}
	return segments, filesystem.IgnoreNotExist(err)
}

// moveSegment moves s to the state to. It does nothing if s has been deleted.
func (root segmentStore) moveSegment(s segment, to segmentState) error {
	from := root.getPath(s)
	s.state = to
	_ = os.Chmod(from, 0o600) // Some file systems have no modes.
	return filesystem.IgnoreNotExist(os.Rename(from, root.getPath(s)))
}

// pruneSegments deletes segments until their total size is at most limit bytes, and returns how many of the
// deleted segments were not described yet. It never deletes a live segment.
func (root segmentStore) pruneSegments(limit int64) (undescribed int, err error) {
	var all []segment
	for _, s := range append(listEvictionOrder(), stateLive) {
		segments, err := root.listSegments(s)
		if err != nil {
			return 0, err
		}
		all = append(all, segments...)
	}
	total := sumSizes(all)
	for _, s := range all {
		if total <= limit || s.state == stateLive {
			break
		}
		if removeErr := filesystem.IgnoreNotExist(os.Remove(root.getPath(s))); removeErr != nil {
			err = errors.Join(err, removeErr) // On Windows, an open file cannot be deleted.
			continue
		}
		if total -= s.size; s.state == stateWaiting {
			undescribed++
		}
	}
	return undescribed, err
}
