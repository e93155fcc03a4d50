package editor

import (
	"strings"
	"testing"
)

// newEditor returns an editor for text, with the cursor at the "|".
func newEditor(text string) *Editor {
	before, after, _ := strings.Cut(text, "|")
	return &Editor{Before: before, After: after}
}

func TestKeys(t *testing.T) {
	for _, c := range []struct{ from, keys, expected string }{
		{"a👩‍💻|", "backspace", "a|"},
		{"e\u0301|x", "left", "|e\u0301x"},
		{"a\n|b", "backspace", "a|b"},
		{"|", "left right backspace delete", "|"},
		{"one two.|", "ctrl+w", "one |"},
		{"|one two", "alt+f alt+d", "one|"},
		{"x\none |two\ny", "ctrl+k ctrl+a ctrl+y", "x\ntwo|one \ny"},
		{"你好世界\nabcd|", "up", "你好|世界\nabcd"},
		{"abcd|\nx", "down", "abcd\nx|"},
		{"a|b", "ctrl+j", "a\n|b"},
	} {
		e := newEditor(c.from)
		for key := range strings.FieldsSeq(c.keys) {
			e.HandleKey(key)
		}
		if got := e.Before + "|" + e.After; got != c.expected {
			t.Errorf("%s on %q gives %q, expected %q", c.keys, c.from, got, c.expected)
		}
	}
	if e := newEditor("a|b"); e.HandleKey("up") || e.HandleKey("down") {
		t.Error("up or down was handled in a single-line buffer")
	}
}

func TestRender(t *testing.T) {
	for _, c := range []struct {
		text, expected string
		row, column    int
	}{
		{"|", "", 0, 0},
		{"你好|世界", "你好/世界", 1, 0},
		{"你a|好", "你a好", 0, 3},
		{"abcde|", "abcde/", 1, 0},
		{"abcde|\nx", "abcde//x", 1, 0},
		{"1\n2\n3\n4|\n5", "2/3/4", 2, 1},
	} {
		rows, row, column := newEditor(c.text).Render(5, 3)
		var texts []string
		for _, r := range rows {
			texts = append(texts, strings.TrimSpace(r.String()))
		}
		if got := strings.Join(texts, "/"); got != c.expected || row != c.row || column != c.column {
			t.Errorf("%q shows as %q with the cursor at %d,%d; expected %q, %d,%d", c.text, got, row, column, c.expected, c.row, c.column)
		}
	}
}
