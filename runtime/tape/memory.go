package tape

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
)

// Memory is a [Store] that lasts as long as the process. The zero value is empty.
type Memory struct {
	mu           sync.Mutex
	tapes        map[string][]Entry
	archiveCount int
}

// initialCapacity fits the entries of one turn with a tool call.
const initialCapacity = 8

// Scope implements [Store].
func (m *Memory) Scope(workspace string) string { return Hash(workspace) }

// List implements [Store].
func (m *Memory) List(context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		m.mu.Lock()
		names := slices.Sorted(maps.Keys(m.tapes))
		m.mu.Unlock()
		for _, name := range names {
			if !yield(name, nil) {
				return
			}
		}
	}
}

// Append implements [Store].
func (m *Memory) Append(_ context.Context, tape string, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	all := m.tapes[tape]
	if all == nil {
		all = make([]Entry, 0, initialCapacity)
	}
	oldLength := len(all)
	all = append(all, entries...) // Readers see only the first oldLength entries until the slice is stored below.
	if err := prepareInPlace(all[oldLength:]); err != nil {
		return err
	}
	for i := oldLength; i < len(all); i++ {
		all[i].ID = int64(i + 1)
	}
	if m.tapes == nil {
		m.tapes = map[string][]Entry{}
	}
	m.tapes[tape] = all
	return nil
}

// Read implements [Store].
func (m *Memory) Read(_ context.Context, tape string, q Query) iter.Seq2[Entry, error] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return q.Select(m.tapes[tape])
}

// Sync implements [Store]. It is a no-op.
func (m *Memory) Sync(context.Context, string) error { return nil }

// Reset implements [Store]. An archive is another tape.
func (m *Memory) Reset(_ context.Context, tape string, archive bool) (location string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entries := m.tapes[tape]; archive && len(entries) > 0 {
		m.archiveCount++
		location = fmt.Sprintf("%s.%d.bak", tape, m.archiveCount)
		m.tapes[location] = entries
	}
	delete(m.tapes, tape)
	return location, nil
}
