package tape

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
)

func TestSearchIgnoresCaseAndNormalization(t *testing.T) {
	for _, c := range []struct {
		query, text string
		expected    bool
	}{
		{"ΟΔΟΣ", "η οδος", true},
		{"οδος", "ΟΔΟΣ", true},
		{"caf\u00e9", "CAFE\u0301", true},
		{"cafe\u0301", "caf\u00e9", true},
		{"cafe", "cafe\u0301", false},
		{"STRASSE", "Straße", true},
		{"kelvin", "\u212aelvin", true},
		{"한", "\u1112\u1161\u11ab", true},
		{"\U00010400", "\U00010428", true},
		{"ПРИВЕТ", "привет, мир", true},
		{"привет", "привит", false},
		{`"C:\new"`, `say "c:\NEW"`, true},
		{"a\nb", "A\nB", true},
		{"needle", strings.Repeat("x", 32<<10-15) + "NEEDLE", true},
	} {
		for _, payload := range encodePayloads(c.text) {
			if got := (Query{Text: c.query}).Match(Entry{Payload: payload}); got != c.expected {
				t.Errorf("%q in %.80s: got %v", c.query, payload, got)
			}
		}
	}
}

func TestFindOffsetRefersToTheOriginalText(t *testing.T) {
	prefix := strings.Repeat("e\u0301ß", 100)
	for query, expected := range map[string]int{"ΟΔΟΣ": len(prefix), "missing": 0} {
		if got := NewTextMatcher(query).FindOffset(prefix + "οδος"); got != expected {
			t.Errorf("%s: got %d, expected %d", query, got, expected)
		}
	}
}

// encodePayloads returns a payload with text as UTF-8, and one with every rune escaped.
func encodePayloads(text string) [][]byte {
	plain, _ := json.Marshal(map[string]string{"content": text})
	escaped := []byte(`{"content":"`)
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped = fmt.Appendf(escaped, `\u%04x`, unit)
	}
	return [][]byte{plain, append(escaped, `"}`...)}
}

func TestPrefilterAcceptsEveryMatch(t *testing.T) {
	alphabet := []rune("aAzZ@[`{ sSßẞſkK\u212aσςΣéeE\u0301\u0323\u0345ᾳΐİıi한\u1112\u1161ﬃf\U00010400\U00010428\\\"/\t\nnu\x00\x7f<")
	random := rand.New(rand.NewPCG(1, 2))
	newText := func(length int) string {
		runes := make([]rune, length)
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 2000 {
		query, text := newText(1+random.IntN(2)), newText(40)
		m := NewTextMatcher(query)
		for _, payload := range encodePayloads(text) {
			e := Entry{Payload: payload}
			if expected := strings.Contains(foldText(e.Text()), foldText(query)); m.Match(e) != expected {
				t.Fatalf("%q in %s: expected %v", query, payload, expected)
			}
		}
	}
}

func TestReducedFormFitsItsBuffer(t *testing.T) {
	if testing.Short() {
		t.Skip("it folds every rune")
	}
	for r := range rune(0x30000) {
		if length := int(reduceRune(r).key >> 24); unicode.IsGraphic(r) && length > min(4, 2*len(string(r))) {
			t.Errorf("%U has a reduced form of %d bytes", r, length)
		}
	}
}
