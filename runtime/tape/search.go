package tape

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A TextMatcher evaluates [Query.Text]. It is not safe for concurrent use.
//
// Folding and normalizing every entry would be slow, so it first searches raw JSON in a reduced form. The reduced
// form of a rune is its case-folded decomposition without combining marks, with one byte per rune. That does not
// depend on the adjacent runes, so a text that contains the query also contains its reduced form.
type TextMatcher struct {
	foldedQuery  string
	reducedQuery []byte
	buffer       []byte
	// shortForms caches the reduced forms that have one byte, for runes of up to 2 bytes. Other elements are 0.
	shortForms [0x800]byte
	// pages caches the results of reduceRune, by the high and low byte of the rune's index.
	pages [256]*[256]reducedRune
}

// A reducedRune holds the reduced form of a rune, which has up to 4 bytes in little-endian order.
type reducedRune struct {
	bytes uint32
	// key is the rune, with the form's length in the top byte. It is 0 in an unused cache slot.
	key uint32
}

// NewTextMatcher returns a matcher for the literal text query. An empty query matches everything.
func NewTextMatcher(query string) *TextMatcher {
	m := &TextMatcher{foldedQuery: foldText(query)}
	for line := range strings.SplitSeq(query, "\n") { // Entry.Text inserts line breaks between values.
		var reduced []byte
		for _, r := range line {
			form := reduceRune(r)
			reduced = binary.LittleEndian.AppendUint32(reduced, form.bytes)[:len(reduced)+int(form.key>>24)]
		}
		if len(reduced) > len(m.reducedQuery) {
			m.reducedQuery = reduced
		}
	}
	return m
}

// Match reports whether the [Entry.Text] of e contains the query, ignoring case and canonical normalization.
func (m *TextMatcher) Match(e Entry) bool {
	return m.foldedQuery == "" || m.MayMatch(e.Payload) && strings.Contains(foldText(e.Text()), m.foldedQuery)
}

// FindOffset returns the approximate byte offset of the query's first match in text, or 0 if there is none.
func (m *TextMatcher) FindOffset(text string) int {
	foldedOffset := strings.Index(foldText(text), m.foldedQuery)
	return sort.Search(len(text), func(i int) bool {
		for i > 0 && !utf8.RuneStart(text[i]) {
			i--
		}
		return len(foldText(text[:i])) >= foldedOffset
	})
}

// MayMatch returns false only if no entry whose payload is part of the JSON text can match. A store can call it to
// skip entries without decoding them.
func (m *TextMatcher) MayMatch(text []byte) bool {
	if len(m.reducedQuery) == 0 {
		return true
	}
	const chunkSize = 32 << 10
	reduced := m.buffer[:0]
	for len(text) > 0 {
		// The end of the previous chunk is retained, because a match may span both.
		reduced = append(reduced[:0], reduced[max(len(reduced)-len(m.reducedQuery), 0):]...)
		reduced, text = m.appendReduced(reduced, text, min(len(text), chunkSize))
		if m.buffer = reduced; bytes.Contains(reduced, m.reducedQuery) {
			return true
		}
	}
	return false
}

// appendReduced appends to reduced the reduced form of the runes and escapes that start in text[:limit], and
// returns the remaining text.
func (m *TextMatcher) appendReduced(reduced, text []byte, limit int) (_, rest []byte) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	n := len(reduced)
	reduced = slices.Grow(reduced, 2*limit+16)[:n+2*limit+16]
	i := 0
	for i < limit {
		// Lower-case 8 ASCII bytes at a time, and retain those before the first backslash or non-ASCII byte.
		if text[i] < utf8.RuneSelf && i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			ascii := word &^ highBits
			isUpper := (ascii + ones*(0x80-'A')) &^ (ascii + ones*(0x7f-'Z')) & highBits
			binary.LittleEndian.PutUint64(reduced[n:], word|isUpper>>2)
			isSpecial := (word | ^((ascii ^ (ones * '\\')) + ones*0x7f)) & highBits
			if isSpecial == 0 {
				i, n = i+8, n+8
				continue
			}
			count := bits.TrailingZeros64(isSpecial) / 8
			i, n = i+count, n+count
		}
		readCount, writeCount := m.reduceShortRunes(reduced[n:], text[i:max(i, limit)])
		if i, n = i+readCount, n+writeCount; readCount > 0 {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if r == '\\' {
			r, size = decodeEscape(text[i:])
		}
		form := m.getReducedRune(r)
		binary.LittleEndian.PutUint32(reduced[n:], form.bytes)
		i, n = i+size, n+int(form.key>>24)
	}
	return reduced[:n], text[i:]
}

// reduceShortRunes writes to reduced the forms of the leading runes of text that are in shortForms. It is the fast
// path for alphabetic scripts, and stops at a run of ASCII, for which appendReduced is faster.
func (m *TextMatcher) reduceShortRunes(reduced, text []byte) (readCount, writeCount int) {
	for readCount+1 < len(text) {
		first, second := uint(text[readCount]), uint(text[readCount+1])
		r, size := first, 1
		if first-0xc2 < 0xe0-0xc2 && second&0xc0 == 0x80 {
			r, size = first<<6&0x7c0|second&0x3f, 2
		} else if first >= utf8.RuneSelf || second < utf8.RuneSelf {
			break
		}
		form := m.shortForms[r&0x7ff]
		if form == 0 {
			break
		}
		reduced[writeCount] = form
		readCount, writeCount = readCount+size, writeCount+1
	}
	return readCount, writeCount
}

// getReducedRune returns the result of reduceRune, and caches it.
func (m *TextMatcher) getReducedRune(r rune) reducedRune {
	page := m.pages[uint8(r>>8)]
	if page == nil {
		page = new([256]reducedRune)
		m.pages[uint8(r>>8)] = page
	}
	form := &page[uint8(r)]
	if form.key&(1<<24-1) != uint32(r) || r == 0 {
		if *form = reduceRune(r); form.key>>24 == 1 && int(r) < len(m.shortForms) && r != '\\' {
			m.shortForms[r] = byte(form.bytes)
		}
	}
	return *form
}

// decodeEscape decodes the JSON escape at the start of text.
func decodeEscape(text []byte) (r rune, size int) {
	if r, ok := decodeUnicodeEscape(text); ok {
		if utf16.IsSurrogate(r) {
			low, _ := decodeUnicodeEscape(text[6:])
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				return r, 12
			}
		}
		return r, 6
	}
	if len(text) > 1 {
		if i := strings.IndexByte(`nt"\/rbf`, text[1]); i >= 0 {
			return rune("\n\t\"\\/\r\b\f"[i]), 2
		}
	}
	return '\\', 1
}

func decodeUnicodeEscape(text []byte) (r rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var code [2]byte
	_, err := hex.Decode(code[:], text[2:6])
	return rune(code[0])<<8 | rune(code[1]), err == nil
}

func reduceRune(r rune) reducedRune {
	var form reducedRune
	var length uint32
	for _, part := range norm.NFD.String(foldText(string(r))) {
		if norm.NFD.PropertiesString(string(part)).CCC() != 0 {
			continue
		}
		if part >= utf8.RuneSelf {
			part = 0x80 | (part+part>>7)&0x7f
		}
		form.bytes |= uint32(part) << (8 * length)
		length++
	}
	form.key = uint32(r) | length<<24
	return form
}

// foldText returns the form in which Unicode's canonical caseless matching compares text. It is composed, so that a
// letter does not match the first part of an accented one.
func foldText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	// This differs from x/text/cases.Fold only for ligatures and the dotless i. That package would add its tables to every agent.
	folded := strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, norm.NFD.String(text))
	return norm.NFC.String(strings.ReplaceAll(folded, "ß", "ss"))
}
