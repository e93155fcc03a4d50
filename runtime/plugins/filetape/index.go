package filetape

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/bubgen/bubgen/runtime/tape"
)

const (
	indexFormat = 1
	// minIndexedBytes is the size up to which scanning is cheaper than reading or updating the index.
	minIndexedBytes = 8 << 10
	// sampleSize is the number of bytes at each end of the indexed prefix that the fingerprint covers.
	sampleSize = 2 << 10
)

// An index holds the position of the latest event of each name in the first Size bytes of a tape, so that a lookup
// needs no scan, even for a name that does not occur.
//
// It is a cache. Other programs may append to a tape or replace it, so the index is valid only while both ends of
// that prefix match Fingerprint. Those bytes include IDs and microsecond timestamps.
type index struct {
	Format      int                  `json:"format"`
	Size        int64                `json:"size"`
	Fingerprint uint64               `json:"fingerprint"`
	Events      map[string]byteRange `json:"events"`
}

// A byteRange is the position of a line in a file.
type byteRange struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

func (s *store) getIndexPath(name string) string { return filepath.Join(s.dir, ".index", name+".json") }

// findCarryOverEvents returns, for each of names, the latest such event before the offset before, in tape order.
func (s *store) findCarryOverEvents(f *file, name string, before int64, names []string) ([]tape.Entry, error) {
	if len(names) == 0 || before == 0 {
		return nil, nil
	}
	path := s.getIndexPath(name)
	var saved index
	if before > minIndexedBytes {
		saved = loadIndex(path, f)
	}
	if saved.Size > before { // The query starts inside the indexed prefix. Scan, and keep the index for later queries.
		events, _ := new(index).extendTo(f, before).readEvents(f, names)
		return events, f.err
	}
	savedSize := saved.Size
	x := saved.extendTo(f, before)
	events, ok := x.readEvents(f, names)
	if !ok { // The tape was edited in place.
		savedSize, x = 0, new(index).extendTo(f, before)
		events, _ = x.readEvents(f, names)
	}
	if f.err == nil && x.Size-savedSize > minIndexedBytes {
		if err := x.writeFile(path, f); err != nil {
			s.log.Debug("failed to save tape index", "file", path, "error", err)
		}
	}
	return events, f.err
}

// loadIndex returns the index at path if it is valid for f, and otherwise an empty one.
func loadIndex(path string, f *file) index {
	var x index
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &x) != nil || x.Format != indexFormat ||
		x.Size < 0 || x.Size > f.size || x.Fingerprint != f.computeFingerprint(x.Size) {
		return index{}
	}
	return x
}

func (x *index) writeFile(path string, f *file) error {
	x.Format, x.Fingerprint = indexFormat, f.computeFingerprint(x.Size)
	data, err := json.Marshal(x)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), dirMode); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, fileMode)
}

// extendTo extends x to cover the first size bytes of f.
func (x *index) extendTo(f *file, size int64) *index {
	if x.Events == nil {
		x.Events = map[string]byteRange{}
	}
	for l := range f.scanForward(x.Size, size) {
		if e, ok := f.decodeLineOfKind(l, tape.KindEvent); ok {
			x.Events[e.Name()] = byteRange{l.offset, l.offset + int64(len(l.text))}
		}
	}
	x.Size = size
	return x
}

// readEvents reads the indexed events with the given names, and reports whether each was at its indexed position.
func (x *index) readEvents(f *file, names []string) ([]tape.Entry, bool) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return x.Events[name] == byteRange{} })
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(x.Events[a].From, x.Events[b].From) })
	names = slices.Compact(names)
	var events []tape.Entry
	for _, name := range names {
		for l := range f.scanForward(max(x.Events[name].From, 0), min(x.Events[name].To, x.Size)) {
			if e, ok := f.decodeLineOfKind(l, tape.KindEvent); ok && e.Name() == name {
				events = append(events, e)
			}
			break
		}
	}
	return events, len(events) == len(names)
}

// computeFingerprint hashes both ends of the first size bytes of f.
func (f *file) computeFingerprint(size int64) uint64 {
	hash := fnv.New64a()
	sample := make([]byte, min(size, sampleSize))
	for _, offset := range []int64{0, size - int64(len(sample))} {
		n, err := f.ReadAt(sample, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			f.err = err
		}
		hash.Write(sample[:n])
	}
	return hash.Sum64()
}
