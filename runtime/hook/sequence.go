package hook

import "errors"

// A Sequence is the state of one call of an [Each] table. It resumes the call
// after an implementation panics, at the cost of one deferred call per table
// rather than one per implementation. The zero value is ready to use.
type Sequence struct {
	// site is the running implementation, and index is its position, from 1.
	site  Site
	index int
	// resumeAfter is the index of the last implementation that panicked.
	resumeAfter int
	errs        []error
}

// Run calls body, which guards each implementation with [Sequence.Begin]. After a
// panic it calls body again to run the remaining implementations. It returns the
// recorded errors and panics, joined.
func (s *Sequence) Run(body func()) error {
	for !s.runUntilPanic(body) {
		s.index, s.resumeAfter = 0, s.index
	}
	return errors.Join(s.errs...)
}

func (s *Sequence) runUntilPanic(body func()) (completed bool) {
	defer func() {
		if completed {
			return
		}
		if value := recover(); value != nil {
			s.Record(Recovered(value))
		}
	}()
	body()
	return true
}

// Begin advances to the implementation at site, and reports whether it has yet to run.
func (s *Sequence) Begin(site Site) bool {
	s.site = site
	s.index++
	return s.index > s.resumeAfter
}

// Record attributes err to the running implementation. It ignores nil and [Skip].
func (s *Sequence) Record(err error) {
	if err != nil {
		s.recordFailure(err)
	}
}

// recordFailure is separate from Record so that Record's nil check is inlined.
func (s *Sequence) recordFailure(err error) {
	if IsFailure(err) {
		s.errs = append(s.errs, s.site.WrapError(err))
	}
}
