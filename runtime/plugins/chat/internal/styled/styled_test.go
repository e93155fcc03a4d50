package styled

import (
	"slices"
	"testing"
)

func TestSanitizeReplacesControlCharacters(t *testing.T) {
	for text, expected := range map[string]string{
		"\x1b]52;c;aGk=\a": "␛]52;c;aGk=␇",
		"a\r\nb\tc":        "a\nb\tc",
		"\u009b2J \x9b2J":  "\ufffd2J \ufffd2J",
		"a\u202eb\x7f":     "a\ufffdb\ufffd",
		"你好 👩‍💻":           "你好 👩‍💻",
	} {
		if got := Sanitize(text); got != expected {
			t.Errorf("Sanitize(%q) = %q, expected %q", text, got, expected)
		}
	}
}

func TestWrap(t *testing.T) {
	for _, c := range []struct {
		text     string
		width    int
		expected []string
	}{
		{"one two three", 7, []string{"one two", "three"}},
		{"unbreakable", 5, []string{"unbre", "akabl", "e"}},
		{"用 Go 写的代理", 7, []string{"用 Go", "写的代", "理"}},
		{"你好世。界", 6, []string{"你好", "世。界"}},
		{"e\u0301e\u0301👩‍💻x", 4, []string{"e\u0301e\u0301👩‍💻", "x"}},
		{"宽", 1, []string{"宽"}},
		{"", 5, []string{""}},
	} {
		var got []string
		for _, row := range Text(Plain, c.text).Wrap(c.width) {
			got = append(got, row.String())
		}
		if !slices.Equal(got, c.expected) {
			t.Errorf("%q in %d columns = %q, expected %q", c.text, c.width, got, c.expected)
		}
	}
}

func TestAppendResetsStyle(t *testing.T) {
	got := string(Text(Plain, "a").Add(Bold|Red, "b").Append(nil))
	if expected := "a\x1b[0;1;31mb\x1b[0m"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
