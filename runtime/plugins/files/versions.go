package files

import (
	"crypto/sha256"
	"math"
	"path/filepath"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// maxReadRecords bounds a readLog. Evicting a record only makes the model read that file again.
	maxReadRecords = 10_000
	// allLines is the end of a line range that includes the end of the file.
	allLines = math.MaxInt
)

type readKey struct {
	session bub.SessionID
	path    string
}

// A readRecord states that the model has seen the first lineCount lines of the content with the given digest.
type readRecord struct {
	digest    [sha256.Size]byte
	lineCount int
}

// A readLog records which version of each file the model has seen in each session.
type readLog struct {
	mu      sync.Mutex
	records map[readKey]readRecord
}

func newReadKey(state *bub.State, file rootedPath) readKey {
	return readKey{state.Session, filepath.Join(file.root.Name(), file.name)}
}

// recordLines records that the model has seen the lines of content from index start up to, but excluding, end.
func (l *readLog) recordLines(key readKey, content string, start, end int) {
	digest := sha256.Sum256([]byte(content))
	l.mu.Lock()
	defer l.mu.Unlock()
	record, exists := l.records[key]
	if record.digest != digest {
		record = readRecord{digest: digest}
	}
	if start <= record.lineCount {
		record.lineCount = max(record.lineCount, end)
	}
	if l.records == nil || !exists && len(l.records) >= maxReadRecords {
		l.records = map[readKey]readRecord{}
	}
	l.records[key] = record
}

// checkSeen returns an error that names path unless the model has seen all of content.
func (l *readLog) checkSeen(key readKey, path, content string) error {
	digest := sha256.Sum256([]byte(content))
	l.mu.Lock()
	defer l.mu.Unlock()
	switch record, exists := l.records[key]; {
	case content == "":
		return nil
	case len(content) > maxFileBytes:
		return newInputError("%s is larger than 32 MiB, the limit for overwriting", path)
	case !exists:
		return newInputError("%s exists and you have not read it; read it before overwriting it, or use fs.edit", path)
	case record.digest != digest:
		return newInputError("%s has changed since you read it; read it again before overwriting it", path)
	case record.lineCount != allLines:
		return newInputError("%s has lines that you have not read; read from offset %d before overwriting it, or use fs.edit", path, record.lineCount)
	}
	return nil
}
