package bubtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/tape"
)

// testRandomQueries applies seeded random appends, resets and queries, and compares each result with [tape.Query.Select].
func (c tapeSuite) testRandomQueries() {
	for seed := range uint64(4) {
		r := tapeGenerator{rand.New(rand.NewPCG(seed, 0))}
		model := map[string][]tape.Entry{}
		for step := range 200 {
			name := fmt.Sprintf("seed%d__%d", seed, r.IntN(2))
			switch percentile := r.IntN(100); {
			case percentile < 2:
				if _, err := c.store.Reset(c.Context(), name, percentile == 0); err != nil {
					c.Fatalf("seed %d, step %d: Reset: %v", seed, step, err)
				}
				delete(model, name)
			case percentile < 35:
				entries := generateUpTo(r, 6, r.generateEntry)
				c.appendEntries(name, entries...)
				model[name] = append(model[name], entries...)
			default:
				q := r.generateQuery()
				expected, expectedErr := tape.Collect(q.Select(model[name]))
				got, err := tape.Collect(c.store.Read(c.Context(), name, q))
				if !errors.Is(err, errors.Unwrap(expectedErr)) || !areEqualEntries(got, expected) {
					c.Fatalf("seed %d, step %d: %+v\n     got %v, %s\nexpected %v, %s", seed, step, q, err, formatEntries(got), expectedErr, formatEntries(expected))
				}
			}
		}
	}
}

// A tapeGenerator draws from few enough values that queries often match entries.
type tapeGenerator struct{ *rand.Rand }

func (r tapeGenerator) pickOne(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r tapeGenerator) generateName() string {
	return r.pickOne("a", "A", "b/1", "é'\"", "anchor", "7")
}
func (r tapeGenerator) generateWord() string {
	return r.pickOne("Straße", "ÉCOLE", "école", "50%", "a_b", "行", "event")
}
func (r tapeGenerator) generateDate() string { return fmt.Sprintf("2026-01-0%d", 1+r.IntN(9)) }

func (r tapeGenerator) generateKind() tape.Kind {
	return tape.Kind(r.pickOne("message", "message", "tool_result", "event", "event", "anchor"))
}

// generateEntry gives entries of every kind a name, and data that resembles an anchor.
func (r tapeGenerator) generateEntry() tape.Entry {
	payload := map[string]any{"name": r.generateName(), "data": map[string]any{"kind": "anchor", "name": r.generateName(), "words": generateUpTo(r, 2, r.generateWord), "n": r.Int32()}}
	switch r.IntN(12) {
	case 0:
		payload["filler"] = strings.Repeat("x", r.IntN(10_000))
	case 1:
		delete(payload, "name")
	}
	e, _ := tape.New(r.generateKind(), payload) // Strings and numbers always marshal.
	e.Date = r.generateDate() + r.pickOne("", "T10:00:00+00:00")
	return e
}

func (r tapeGenerator) generateQuery() tape.Query {
	recall := generateUpTo(r, 3, r.generateName)
	slices.Sort(recall)
	q := tape.Query{FromLastAnchor: r.IntN(2) == 0, CarryOverEvents: slices.Compact(recall)}
	for _, set := range []func(){
		func() { q.FromAnchor = r.generateName() },
		func() { q.Kinds = generateUpTo(r, 3, r.generateKind) },
		func() { q.Text = r.generateWord() },
		func() { q.Since = r.generateDate() },
		func() { q.Until = r.generateDate() },
		func() { q.Limit = r.IntN(6) - 1 },
	} {
		if r.IntN(4) == 0 {
			set()
		}
	}
	return q
}

func generateUpTo[T any](r tapeGenerator, maxCount int, generate func() T) []T {
	values := make([]T, r.IntN(maxCount+1))
	for i := range values {
		values[i] = generate()
	}
	return values
}
