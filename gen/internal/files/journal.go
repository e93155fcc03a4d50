package files

import (
	"errors"
	"slices"
)

// A Journal records changes on disk so that they can be rolled back. The zero value is empty.
type Journal struct{ changes []change }

type change struct {
	undo    func() error
	cleanup func()
}

// Apply applies s and records it.
func (j *Journal) Apply(s Set) error {
	undo, err := s.Apply()
	if err == nil {
		j.Record(undo, func() {})
	}
	return err
}

// Record adds a change that the caller made. Rollback calls undo; Commit calls cleanup, which releases what undo
// needs.
func (j *Journal) Record(undo func() error, cleanup func()) {
	j.changes = append(j.changes, change{undo, cleanup})
}

// Commit makes the recorded changes permanent.
func (j *Journal) Commit() {
	for _, c := range j.changes {
		c.cleanup()
	}
	j.changes = nil
}

// Rollback reverts the uncommitted changes in reverse order.
func (j *Journal) Rollback() (err error) {
	for _, c := range slices.Backward(j.changes) {
		err = errors.Join(err, c.undo())
	}
	j.changes = nil
	return err
}
