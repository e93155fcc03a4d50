// Package rawjson scans and appends JSON without reflection, for the code that runs on every tape entry of a
// turn's context. Decoding a tape with encoding/json/v2 takes 1.65 times as long. The package accepts the same
// input as encoding/json, but matches names case-sensitively.
//
// Invalid UTF-8 in a decoded or encoded string becomes U+FFFD.
package rawjson

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/go-faster/jx"
)

const replacement = string(utf8.RuneError)

// IsObject reports whether text is one JSON object.
func IsObject(text []byte) bool {
	d := jx.DecodeBytes(text)
	return d.Next() == jx.Object && d.Skip() == nil && isAtEnd(d)
}

// IsValue reports whether text is one JSON value without surrounding whitespace, as [ForEachMember] yields values.
func IsValue(text []byte) bool {
	d := jx.DecodeBytes(text)
	return len(text) > 0 && text[0] > ' ' && text[len(text)-1] > ' ' && d.Skip() == nil && isAtEnd(d)
}

// ForEachMember calls visit with the unquoted name and the raw value of each member of text, and reports whether
// text is a valid object. If it is not, the caller must discard the visited values. The values alias text.
func ForEachMember(text []byte, visit func(name, value []byte)) bool {
	d := decoders.Get().(*jx.Decoder)
	defer releaseDecoder(d)
	d.ResetBytes(text)
	members, err := d.ObjIter()
	for err == nil && members.Next() {
		var value []byte
		if value, err = d.Raw(); err == nil {
			visit(members.Key(), slices.Clip(value))
		}
	}
	return err == nil && members.Err() == nil && isAtEnd(d)
}

// decoders avoids an allocation per ForEachMember call, in which the decoder escapes to the heap.
var decoders = sync.Pool{New: func() any { return new(jx.Decoder) }}

func releaseDecoder(d *jx.Decoder) {
	d.ResetBytes(nil)
	decoders.Put(d)
}

// A Field names a member for [SelectMembers], and the destination of its value.
type Field struct {
	name  string
	value *[]byte
}

// NewField returns a Field that stores the raw value of the last member called name in value. If there is no such
// member, value is unchanged.
func NewField(name string, value *[]byte) Field { return Field{name, value} }

// SelectMembers stores the members of text that fields name, and reports whether text is a valid object.
func SelectMembers(text []byte, fields ...Field) bool {
	return ForEachMember(text, func(name, value []byte) {
		for _, f := range fields {
			if f.name == string(name) {
				*f.value = value
				return
			}
		}
	})
}

// GetMember returns the raw value of the last member called name, or nil, and reports whether text is a valid
// object.
func GetMember(text []byte, name string) (value []byte, ok bool) {
	if !SelectMembers(text, NewField(name, &value)) {
		return nil, false
	}
	return value, true
}

// ForEachElement is [ForEachMember] for an array.
func ForEachElement(text []byte, visit func(value []byte)) bool {
	d := jx.DecodeBytes(text)
	elements, err := d.ArrIter()
	for err == nil && elements.Next() {
		var value []byte
		if value, err = d.Raw(); err == nil {
			visit(bytes.TrimSpace(slices.Clip(value)))
		}
	}
	return err == nil && elements.Err() == nil && isAtEnd(d)
}

func isAtEnd(d *jx.Decoder) bool {
	return d.Skip() == io.EOF //nolint:errorlint // A wrapped io.EOF indicates a truncated value.
}

// IsNull reports whether value is null or empty.
func IsNull(value []byte) bool { return len(value) == 0 || string(value) == "null" }

// DecodeString decodes a value from [ForEachMember] or [ForEachElement], and reports whether it is a string.
func DecodeString(value []byte) (s string, ok bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	text := value[1 : len(value)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return toValidUTF8(string(text)), true
	}
	decoded, _ := jx.DecodeBytes(value).StrAppend(make([]byte, 0, len(text)))        // The scan has validated value.
	return toValidUTF8(unsafe.String(unsafe.SliceData(decoded), len(decoded))), true // decoded has no other reference.
}

// InternString is [DecodeString], but returns the matching element of candidates, if any, without allocating.
func InternString[S ~string](value []byte, candidates ...S) (s S, ok bool) {
	for _, candidate := range candidates {
		if len(value) == len(candidate)+2 && value[0] == '"' && string(value[1:len(value)-1]) == string(candidate) {
			return candidate, true
		}
	}
	text, ok := DecodeString(value)
	return S(text), ok
}

// AppendString appends s to text as a JSON string, without escaping <, > and &.
func AppendString(text []byte, s string) []byte {
	w := jx.GetWriter()
	defer jx.PutWriter(w)
	w.Buf, text = text, w.Buf
	w.Str(toValidUTF8(s))
	w.Buf, text = text, w.Buf
	return text
}

// AppendMember appends prefix, such as `,"name":`, and then s as [AppendString] does.
func AppendMember(text []byte, prefix, s string) []byte {
	return AppendString(append(text, prefix...), s)
}

// AppendOptional is [AppendMember], but appends nothing if s is empty.
func AppendOptional(text []byte, prefix, s string) []byte {
	if s == "" {
		return text
	}
	return AppendMember(text, prefix, s)
}

// AppendList appends an array, calling appendItem for each of items.
func AppendList[T any](text []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	text = append(text, '[')
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendItem(text, item)
	}
	return append(text, ']')
}

func toValidUTF8(s string) string {
	if utf8.ValidString(s) { // ValidString is many times faster than ToValidUTF8.
		return s
	}
	return strings.ToValidUTF8(s, replacement)
}
