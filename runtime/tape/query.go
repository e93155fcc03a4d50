package tape

import (
	"errors"
	"fmt"
	"iter"
	"slices"
)

// ErrNoAnchor reports that a tape has no anchor named [Query.FromAnchor].
var ErrNoAnchor = errors.New("no such anchor")

// A Query selects entries of one tape. The zero value selects all.
type Query struct {
	// FromLastAnchor starts at the last anchor, which is included, or at the first entry if there is no anchor.
	// Its cost must not depend on the number of earlier entries.
	FromLastAnchor bool
	// FromAnchor starts at the last anchor of this name, which is included.
	// Without one, the query fails with [ErrNoAnchor].
	FromAnchor string
	// CarryOverEvents lists event names. For each, the latest such event before the start is yielded first, in
	// tape order. Its cost must not depend on the tape's length.
	CarryOverEvents []string

	// Kinds, if not empty, selects only entries of these kinds.
	Kinds []Kind
	// Text selects the entries whose [Entry.Text] contains it, ignoring case and canonical normalization.
	Text string
	// Since and Until are inclusive bounds on the date, compared as strings.
	Since, Until string
	// Limit, if positive, is the maximum number of entries.
	Limit int
}

// Match reports whether e passes the query's Kinds, Text, Since and Until.
func (q Query) Match(e Entry) bool { return q.newFilter().matchEntry(e) }

// A filter is the state of one evaluation of a query.
type filter struct {
	query Query
	// text is nil if the query has no Text.
	text       *TextMatcher
	matchCount int
}

func (q Query) newFilter() *filter {
	f := &filter{query: q}
	if q.Text != "" {
		f.text = NewTextMatcher(q.Text)
	}
	return f
}

func (f *filter) matchEntry(e Entry) bool {
	q := &f.query
	return (len(q.Kinds) == 0 || slices.Contains(q.Kinds, e.Kind)) &&
		e.Date >= q.Since && (q.Until == "" || e.Date <= q.Until) && (f.text == nil || f.text.Match(e))
}

// Select evaluates the query over all the entries of a tape, for stores that hold them in memory.
func (q Query) Select(entries []Entry) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		start, err := q.findStartIndex(entries)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		f := q.newFilter()
		for _, part := range [][]Entry{q.findCarryOverEvents(entries[:start]), entries[start:]} {
			for _, e := range part {
				if !f.yieldIfMatch(e, yield) {
					return
				}
			}
		}
	}
}

// yieldIfMatch yields e if it matches. It reports whether iteration should continue.
func (f *filter) yieldIfMatch(e Entry, yield func(Entry, error) bool) bool {
	if !f.matchEntry(e) {
		return true
	}
	f.matchCount++
	return yield(e, nil) && f.matchCount != f.query.Limit
}

func (q Query) findStartIndex(entries []Entry) (int, error) {
	if !q.FromLastAnchor && q.FromAnchor == "" {
		return 0, nil
	}
	for i, e := range slices.Backward(entries) {
		if e.Kind == KindAnchor && (q.FromAnchor == "" || e.Name() == q.FromAnchor) {
			return i, nil
		}
	}
	if q.FromAnchor != "" {
		return 0, fmt.Errorf("%w: %s", ErrNoAnchor, q.FromAnchor)
	}
	return 0, nil
}

func (q Query) findCarryOverEvents(earlier []Entry) []Entry {
	var found []Entry
	remaining := slices.Clone(q.CarryOverEvents)
	for i := len(earlier) - 1; i >= 0 && len(remaining) > 0; i-- {
		if e := earlier[i]; e.Kind == KindEvent {
			if name := e.Name(); slices.Contains(remaining, name) {
				found, remaining = append(found, e), slices.DeleteFunc(remaining, func(other string) bool { return other == name })
			}
		}
	}
	slices.Reverse(found)
	return found
}

// Filter yields the entries for which [Query.Match] is true, up to Limit or the first error. It completes
// [Store.Read] for a store that finds the start and the carry-over events itself.
func (q Query) Filter(entries iter.Seq2[Entry, error]) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		f := q.newFilter()
		for e, err := range entries {
			if err != nil {
				yield(Entry{}, err)
				return
			}
			if !f.yieldIfMatch(e, yield) {
				return
			}
		}
	}
}
