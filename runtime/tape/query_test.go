package tape_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

// Select is the reference for every store, so it is checked against literal results.
func TestSelect(t *testing.T) {
	var entries []tape.Entry
	for i, line := range []string{
		`anchor {"name": "a"}`,
		`event {"name": "model"}`,
		`event {"name": "effort"}`,
		`event {"name": "model"}`,
		`anchor {"name": "b"}`,
		`message {"name": "model", "content": "Grüße"}`,
		`anchor {"name": "a"}`,
		`event {"name": "model"}`,
	} {
		kind, payload, _ := strings.Cut(line, " ")
		entries = append(entries, tape.Entry{ID: int64(i + 1), Kind: tape.Kind(kind), Payload: []byte(payload), Date: string(rune('1' + i))})
	}
	for _, c := range []struct {
		query    tape.Query
		expected []int64
	}{
		{tape.Query{}, []int64{1, 2, 3, 4, 5, 6, 7, 8}},
		{tape.Query{FromLastAnchor: true}, []int64{7, 8}},
		{tape.Query{FromAnchor: "a"}, []int64{7, 8}},
		{tape.Query{FromAnchor: "b", FromLastAnchor: true, Limit: 2}, []int64{5, 6}},
		{tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"model", "never", "effort"}}, []int64{3, 4, 7, 8}},
		{tape.Query{FromLastAnchor: true, CarryOverEvents: []string{"model"}, Kinds: []tape.Kind{tape.KindAnchor}}, []int64{7}},
		{tape.Query{Text: "GRÜß"}, []int64{6}},
		{tape.Query{Text: "content"}, nil},
		{tape.Query{Since: "3", Until: "5"}, []int64{3, 4, 5}},
	} {
		found, err := tape.Collect(c.query.Select(entries))
		var got []int64
		for _, e := range found {
			got = append(got, e.ID)
		}
		if err != nil || !slices.Equal(got, c.expected) {
			t.Errorf("%+v: got %v, %v; expected %v", c.query, got, err, c.expected)
		}
	}
	if _, err := tape.Collect(tape.Query{FromAnchor: "model"}.Select(entries)); !errors.Is(err, tape.ErrNoAnchor) {
		t.Errorf("an event's name as an anchor's: got %v, expected ErrNoAnchor", err)
	}
}

func TestTextSkipsKeysAndNonStrings(t *testing.T) {
	e := tape.Entry{Payload: []byte(`{"z" : " one ", "n": 1e999, "a": [{"key": "two"}, "", ":", null, "three"]}`)}
	if got, expected := e.Text(), "one\ntwo\n:\nthree"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
