package filetape

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// decodeLine returns the entry on the line l of f, and false if l is not a valid entry.
func (f *file) decodeLine(l line) (tape.Entry, bool) {
	if l.offset == 0 && (bytes.HasPrefix(l.text, []byte("\xff\xfe")) || bytes.HasPrefix(l.text, []byte("\xfe\xff"))) {
		// A UTF-16 file supports neither reads from an offset nor UTF-8 appends.
		f.err = bub.Errorf(bub.ErrorInvalidInput, "%s was saved as UTF-16: save it as UTF-8", f.Name())
		return tape.Entry{}, false
	}
	return parseEntry(l.trimText())
}

// rawFields holds the undecoded JSON values of a line's members.
type rawFields struct{ id, kind, payload, meta, date, timestamp []byte }

// parseCanonicalLine is the fast path for lines with empty meta in the exact layout that [appendLine] and Python
// Bub write. It takes little more than half the time of parseAnyLine, on which loading a context, export and
// search depend. When it succeeds, both have the same result.
func (m *rawFields) parseCanonicalLine(text []byte) bool {
	rest, hasID := bytes.CutPrefix(text, []byte(`{"id": `))
	id, rest, _ := bytes.Cut(rest, []byte(`,`))
	rest, hasKind := bytes.CutPrefix(rest, []byte(` "kind": `))
	kind, rest, _ := bytes.Cut(rest, []byte(`,`))
	rest, hasPayload := bytes.CutPrefix(rest, []byte(` "payload": `))
	rest, hasClosingBrace := bytes.CutSuffix(rest, []byte(`}`))
	dateOffset := bytes.LastIndexByte(rest, ' ') + 1
	payload, hasDate := bytes.CutSuffix(rest[:dateOffset], []byte(`, "meta": {}, "date": `))
	*m = rawFields{id: id, kind: kind, payload: payload, date: rest[dateOffset:]}
	return hasID && hasKind && hasPayload && hasClosingBrace && hasDate &&
		rawjson.IsValue(m.id) && rawjson.IsValue(m.kind) && rawjson.IsValue(m.payload) && rawjson.IsValue(m.date)
}

func (m *rawFields) parseAnyLine(text []byte) bool {
	*m = rawFields{}
	return rawjson.SelectMembers(text, rawjson.NewField("id", &m.id), rawjson.NewField("kind", &m.kind), rawjson.NewField("payload", &m.payload),
		rawjson.NewField("meta", &m.meta), rawjson.NewField("date", &m.date), rawjson.NewField("timestamp", &m.timestamp))
}

// parseEntry decodes a line's JSON. It returns false unless the line has an ID, a kind and a payload.
func parseEntry(text []byte) (tape.Entry, bool) {
	var m rawFields
	if !m.parseCanonicalLine(text) && !m.parseAnyLine(text) {
		return tape.Entry{}, false
	}
	id, err := strconv.ParseInt(string(m.id), 10, 64)
	kind, hasKind := rawjson.InternString(m.kind, tape.KindMessage, tape.KindEvent, tape.KindToolCall, tape.KindToolResult)
	date, hasDate := parseDate(m.date, m.timestamp)
	if err != nil || !hasKind || !hasDate || !startsWithBrace(m.payload) {
		return tape.Entry{}, false
	}
	// The payload is copied because the scanner reuses the line's buffer.
	e := tape.Entry{ID: id, Kind: kind, Payload: slices.Clip(bytes.Clone(m.payload)), Meta: emptyMeta, Date: date}
	if startsWithBrace(m.meta) && len(m.meta) > len(emptyMeta) {
		e.Meta = bytes.Clone(m.meta)
	}
	return e, true
}

// emptyMeta can be shared because the bytes of an entry are immutable.
var emptyMeta = json.RawMessage("{}")

// parseDate returns date or, if that is null, formats timestamp, the Unix time in seconds that old tapes have.
func parseDate(date, timestamp []byte) (string, bool) {
	if !rawjson.IsNull(date) {
		return rawjson.DecodeString(date)
	}
	var seconds float64
	if len(timestamp) > 0 && json.Unmarshal(timestamp, &seconds) != nil {
		return "", false
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC().Format(tape.DateLayout), true
}

// decodeLineOfKind is decodeLine for entries of one kind. It rejects most other lines without parsing them.
func (f *file) decodeLineOfKind(l line, kind tape.Kind) (tape.Entry, bool) {
	if l.offset > 0 && !mayContainKind(l.text, kind) { // The first line is always decoded, to detect UTF-16.
		return tape.Entry{}, false
	}
	e, ok := f.decodeLine(l)
	return e, ok && e.Kind == kind
}

// mayContainKind is a prefilter: it returns false only if lines contains no entry of the given kind.
func mayContainKind(lines []byte, kind tape.Kind) bool {
	containsText := func(text string) bool { return bytes.Contains(lines, []byte(text)) }
	// bytes.Contains stops at each occurrence of the first byte, so the pattern starts at the kind's rarest
	// letter.
	suffix := kind[max(strings.IndexAny(string(kind), "cv"), 0):]
	// JSON may spell a lowercase letter as an escape.
	return containsText(string(suffix)+`"`) || containsText(`\u00`) && (containsText(`\u006`) || containsText(`\u007`))
}

// trimText returns the line without a byte-order mark and surrounding white space.
func (l line) trimText() []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(l.text, []byte("\ufeff")))
}

func (l line) isBlank() bool { return len(l.trimText()) == 0 }

func startsWithBrace(value json.RawMessage) bool { return len(value) > 0 && value[0] == '{' }

// appendLine appends the line for e, which [tape.Prepare] has validated, to buf. Unlike [json.Marshal], it
// preserves the payload's spacing and escapes, which may be sent to a model.
func appendLine(buf []byte, e tape.Entry) ([]byte, error) {
	start := len(buf)
	buf = strconv.AppendInt(append(buf, `{"id": `...), e.ID, 10)
	buf = rawjson.AppendString(append(buf, `, "kind": `...), string(e.Kind))
	buf = append(append(buf, `, "payload": `...), normalizeJSONLine(e.Payload)...)
	buf = append(append(buf, `, "meta": `...), normalizeJSONLine(e.Meta)...)
	buf = rawjson.AppendString(append(buf, `, "date": `...), e.Date)
	buf = append(buf, "}\n"...)
	if size := len(buf) - start; size > maxLineBytes {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "tape line is too long: %d bytes, limit is %d MiB", size, maxLineBytes>>20)
	}
	return buf, nil
}

// normalizeJSONLine removes line breaks from the JSON value, and replaces invalid UTF-8, which would make Python
// Bub reject the whole file.
func normalizeJSONLine(value []byte) []byte {
	if !utf8.Valid(value) {
		value = bytes.ToValidUTF8(value, []byte("\ufffd"))
	}
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return value
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value)
	return compact.Bytes()
}
