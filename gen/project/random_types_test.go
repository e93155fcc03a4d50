package project

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A sample is a JSON value, and what a tool that accepts it must receive, in the format of the function Dump in
// argumentPrelude. It is written without reference to any schema, and may be invalid.
type sample struct{ text, expected string }

// An argumentType is a Go type with the struct tag that goes with it.
type argumentType struct {
	source, jsonOptions, tags string
	// defaultValue is the value of the tag default, if tags has one.
	defaultValue *sample
	// acceptsAnyValue is true if every JSON value is valid.
	acceptsAnyValue bool
	generateSample  func(depth int) sample
}

// A typeGenerator generates argument types and their declarations.
type typeGenerator struct {
	*rand.Rand
	declarations []string
}

// newLeafType returns a type whose samples are "JSON" or "JSON => expected". Most samples come from the first
// list, so that large values are often valid.
func (g *typeGenerator) newLeafType(source, tags string, common, rare []string) argumentType {
	return argumentType{source: source, tags: tags, generateSample: func(int) sample {
		choices := common
		if rare != nil && g.IntN(6) == 0 {
			choices = rare
		}
		text, expected, ok := strings.Cut(pickOne(g, choices...), " => ")
		if !ok {
			expected = text
		}
		return sample{text, expected}
	}}
}

// generateLeafType returns a scalar type. jsonOptions is set only if allowsOptions is true.
func (g *typeGenerator) generateLeafType(allowsOptions bool) argumentType {
	list := func(values ...string) []string { return values }
	withOptions := func(options string, t argumentType) argumentType { t.jsonOptions = options; return t }
	withAnyValue := func(t argumentType) argumentType { t.acceptsAnyValue = true; return t }
	types := []argumentType{
		g.newLeafType("string", "", list(`""`, `"a"`, `"1"`, `"\u00e9<" => "é<"`), nil),
		g.newLeafType("string", `minLength:"1" maxLength:"2"`, list(`"a"`, `"éé"`), list(`""`, `"abc"`)),
		g.newLeafType("string", `pattern:"^[a-c]+\\d$"`, list(`"ab1"`), list(`"ab"`, `"xab1"`, `"ab1\n"`)),
		g.newLeafType("string", `enum:"x,y"`, list(`"x"`, `"y"`), list(`"X"`, `""`)),
		g.newLeafType("bool", "", list("true", "false"), nil),
		g.newLeafType("int64", "", list("0", "-0 => 0", "9007199254740993", "-9223372036854775808", "2.0 => 2", "9007199254740993.0 => 9007199254740993", "1e2 => 100"), list("1.5", "1e-1")),
		g.newLeafType("int8", "", list("-128", "127"), list("-129", "128", "1e3")),
		g.newLeafType("uint16", "", list("0", "65535"), list("-1", "65536")),
		g.newLeafType("uint64", "", list("18446744073709551615", "-0 => 0"), list("-1")),
		g.newLeafType("int", `minimum:"1" maximum:"10"`, list("1", "10", "10.0 => 10"), list("0", "11", "9999")),
		g.newLeafType("int32", `exclusiveMinimum:"0" multipleOf:"5"`, list("5", "2147483645"), list("0", "7", "2147483650")),
		g.newLeafType("int", `enum:"2,4"`, list("2", "4.0 => 4"), list("3")),
		g.newLeafType("float64", `minimum:"0.1" exclusiveMaximum:"1"`, list("0.1", "5e-1 => 0.5"), list("1", "0.09")),
		g.newLeafType("json.Number", "", list(`1.10 => "1.10"`, `12345678901234567890123 => "12345678901234567890123"`), nil),
		g.newLeafType("Color", "", list(`"red"`, `"green"`), list(`"purple"`, `""`)),
		g.newLeafType("Level", "", list("1", "2", "2.0 => 2"), list("0", "3")),
		g.newLeafType("Flags", "", list("1", "3"), list("256")),
		g.newLeafType("time.Duration", "", list(`"90s" => 1m30s`, `"-1.5h" => -1h30m0s`, `"0" => 0s`, `"1µs" => 1µs`), list(`"90"`, `"1d"`, `""`, `"s"`, "90")),
		g.newLeafType("time.Time", "", list(`"2030-01-02T03:04:05.5+01:00" => 2030-01-02T03:04:05.5+01:00`, `"2030-01-02t03:04:05z" => 2030-01-02T03:04:05Z`), list(`"2030-01-02"`, `"2030-13-02T03:04:05Z"`)),
		g.newLeafType("[]byte", "", list(`"AQI=" => [1 2]`, `"" => []`), list(`"AQI"`, `"!"`)),
		g.newLeafType("Text", "", list(`"a" => {Value:"text a"}`), nil),
		withAnyValue(g.newLeafType("Streamed", "", list(`[1] => {Value:"[1]"}`, `"a" => {Value:"\"a\""}`), nil)),
		withAnyValue(g.newLeafType("any", "", list(`1.5`, `"a"`, `[true] => [true]`), nil)),
	}
	if allowsOptions {
		types = append(types,
			withOptions(",format:DateOnly", g.newLeafType("time.Time", "", list(`"2030-02-28" => 2030-02-28T00:00:00Z`), list(`"2030-02-30"`, `"2030-01-02T03:04:05Z"`))),
			withOptions(",format:unix", g.newLeafType("time.Time", "", list(`1.5 => 1970-01-01T00:00:01.5Z`), nil)),
			withOptions(",format:milli", g.newLeafType("time.Duration", "", list(`1500 => 1.5s`), list(`"1s"`))),
			withOptions(",format:hex", g.newLeafType("[]byte", "", list(`"0aFF" => [10 255]`), list(`"0"`, `"zz"`))),
			withOptions(",string", g.newLeafType("int16", "", list(`"-32768" => -32768`, `"32767" => 32767`, `"0" => 0`), list(`"32768"`, `"-32769"`, `"01"`, `"1.5"`))),
			withOptions(",string", g.newLeafType("Level", "", list(`"1" => 1`), list(`"3"`))),
		)
	}
	return pickOne(g, types...)
}

// newInvalidSample occasionally replaces the sample of t with a value of another JSON type that no coercion converts.
func (g *typeGenerator) newInvalidSample(t argumentType, depth int) sample {
	s := t.generateSample(depth)
	if t.acceptsAnyValue || g.IntN(40) > 0 {
		return s
	}
	wrongValues := slices.DeleteFunc([]string{"true", "[]", "{}", `"?"`}, func(text string) bool {
		return text[0] == s.text[0] || text == "true" && s.text == "false"
	})
	return sample{pickOne(g, wrongValues...), "a value of the wrong type"}
}

func (g *typeGenerator) generateType(depth int, allowsOptions bool) argumentType {
	if depth == 0 || g.IntN(2) == 0 {
		return g.generateLeafType(allowsOptions)
	}
	if g.IntN(3) == 0 {
		return g.generateStructType(depth - 1)
	}
	elem := g.generateType(depth-1, false)
	if strings.Contains(elem.tags, "Items") { // That tag would apply to the outer list.
		return elem
	}
	switch g.IntN(5) {
	case 0:
		return g.newListType("[2]", "", elem, 2, 2, 2, 2, 1, 3)
	case 1:
		return g.newListType("[]", ` minItems:"1" maxItems:"2"`, elem, 1, 1, 2, 2, 0, 3)
	case 2:
		return g.newListType("[]", "", elem, 0, 1, 2)
	case 3:
		elem.source = "*" + elem.source
		return elem
	}
	return g.newMapType(elem)
}

func (g *typeGenerator) newListType(prefix, tags string, elem argumentType, lengths ...int) argumentType {
	return argumentType{source: prefix + elem.source, tags: elem.tags + tags, generateSample: func(depth int) sample {
		var texts, expected []string
		for range pickOne(g, lengths...) {
			item := g.newInvalidSample(elem, depth)
			texts, expected = append(texts, item.text), append(expected, item.expected)
		}
		return sample{"[" + strings.Join(texts, ", ") + "]", "[" + strings.Join(expected, " ") + "]"}
	}}
}

func (g *typeGenerator) newMapType(elem argumentType) argumentType {
	key := pickOne(g,
		g.newLeafType("string", "", []string{`"k"`, `""`, `"\u006bey" => "key"`}, nil),
		g.newLeafType("int", "", []string{`"-7" => -7`, `"0" => 0`}, []string{`"07"`, `"x"`, `"1.0"`, `"-0"`}),
		g.newLeafType("uint8", "", []string{`"255" => 255`, `"199" => 199`, `"249" => 249`}, []string{`"256"`, `"260"`, `"300"`, `"-1"`}),
		g.newLeafType("Color", "", []string{`"red"`, `"green"`}, []string{`"purple"`}),
	)
	return argumentType{source: "map[" + key.source + "]" + elem.source, tags: elem.tags, generateSample: func(depth int) sample {
		members, expected := map[string]string{}, map[string]string{}
		for range g.IntN(3) {
			k, v := key.generateSample(depth), g.newInvalidSample(elem, depth)
			members[k.text], expected[k.expected] = v.text, v.expected
		}
		return sample{formatMembers(members, ": ", ", "), formatMembers(expected, ":", " ")}
	}}
}

func formatMembers(members map[string]string, colon, separator string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		pairs = append(pairs, name+colon+members[name])
	}
	return "{" + strings.Join(pairs, separator) + "}"
}

// A memberWriter adds a field's sample to the members of an object, and to the expected fields of its struct.
type memberWriter func(depth int, members, expected map[string]string)

// generateFields declares a struct, and returns its name and the writer of its fields.
func (g *typeGenerator) generateFields(depth int, extraField string) (string, memberWriter) {
	index := len(g.declarations)
	name := fmt.Sprint("T", index)
	g.declarations = append(g.declarations, "")
	source := "type " + name + " struct {\n" + strings.ReplaceAll(extraField, "SELF", name)
	var writers []memberWriter
	for i := range 1 + g.IntN(3) {
		goName := fmt.Sprint("F", index, "x", i)
		if depth > 0 && g.IntN(6) == 0 {
			innerName, write := g.generateFields(depth-1, "")
			source += pickOne(g, innerName+"\n", goName+" "+innerName+" `json:\",embed\"`\n")
			writers = append(writers, write)
			continue
		}
		t, jsonName := g.generateType(depth, true), pickOne(g, "", strings.ToLower(goName), "a-"+goName)
		presence := pickOne(g, "", "", ",omitempty", ",omitzero")
		if t.source == "time.Duration" && t.jsonOptions == "" && g.IntN(2) == 0 {
			t.tags, t.defaultValue = `default:"2m"`, &sample{expected: "2m0s"}
		} else if t.source == "Level" && g.IntN(2) == 0 {
			t.tags, t.defaultValue = `default:"2"`, &sample{expected: "2"}
		}
		source += fmt.Sprintf("%s %s `json:%q %s`\n", goName, t.source, jsonName+presence+t.jsonOptions, t.tags)
		if jsonName == "" {
			jsonName = goName
		}
		writers = append(writers, func(depth int, members, expected map[string]string) {
			if g.IntN(10) > 0 {
				s := g.newInvalidSample(t, depth)
				members[strconv.Quote(jsonName)], expected[goName] = s.text, s.expected
			} else if t.defaultValue != nil {
				expected[goName] = t.defaultValue.expected
			}
		})
	}
	g.declarations[index] = source + "}\n"
	return name, func(depth int, members, expected map[string]string) {
		for _, write := range writers {
			write(depth, members, expected)
		}
	}
}

// generateStructType returns a struct, which may be recursive or have a field for unknown members.
func (g *typeGenerator) generateStructType(depth int) argumentType {
	const recursive, fallback = "Children []*SELF `json:\"children,omitempty\"`\n", "Rest map[string]int8 `json:\",embed\"`\n"
	extraField := pickOne(g, "", "", recursive, fallback)
	name, writeFields := g.generateFields(depth, extraField)
	t := argumentType{source: name}
	t.generateSample = func(depth int) sample {
		members, expected := map[string]string{}, map[string]string{}
		writeFields(depth, members, expected)
		if extraField == recursive && depth < 3 && g.IntN(2) == 0 {
			child := t.generateSample(depth + 1)
			members[`"children"`], expected["Children"] = "["+child.text+"]", "["+child.expected+"]"
		}
		if extraField == fallback && g.IntN(2) == 0 || g.IntN(30) == 0 {
			// The name may differ from that of a field only in case.
			key, value := pickOne(g, `"other"`, `"F`+name[1:]+`X0"`), pickOne(g, "1", "1", "128")
			members[key], expected["Rest"] = value, "{"+key+":"+value+"}"
		}
		maps.DeleteFunc(expected, func(_, value string) bool { return isZeroDump(value) })
		return sample{formatMembers(members, ": ", ", "), formatMembers(expected, ":", " ")}
	}
	return t
}

// isZeroDump reports whether Dump omits a struct field with this text, as it does one that the call did not set.
func isZeroDump(text string) bool {
	return strings.Trim(strings.NewReplacer("false", "", "0s", "", `""`, "").Replace(text), "0[]{} ") == ""
}

func validateBase64(value any) error {
	text, _ := value.(string)
	_, err := base64.StdEncoding.DecodeString(text)
	return err
}

// argumentPrelude declares the named types that generated structs use, and Dump, which formats a value without
// encoding/json. Embedded structs are flattened.
const argumentPrelude = `package tools

import (
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

var _ json.Number

type Color string

const (
	Red   Color = "red"
	Green Color = "green"
)

type Level int

const (
	Low Level = iota + 1
	High
)

type Flags uint8

const (
	Read Flags = 1 << iota
	Write
)

type Text struct{ Value string }

func (t *Text) UnmarshalText(text []byte) error { t.Value = "text " + string(text); return nil }

type Streamed struct{ Value string }

func (s *Streamed) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	s.Value = string(value)
	return err
}

func dumpFields(v reflect.Value) (parts []string) {
	for field, value := range v.Fields() {
		if field.Anonymous || field.Tag.Get("json") == ",embed" && field.Name != "Rest" {
			parts = append(parts, dumpFields(value)...)
		} else if text := Dump(value); strings.Trim(strings.NewReplacer("false", "", "0s", "", "\"\"", "").Replace(text), "0[]{} ") != "" {
			parts = append(parts, field.Name+":"+text)
		}
	}
	return parts
}

func Dump(v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	var parts []string
	switch t, isTime := v.Interface().(time.Time); {
	case v.Kind() == reflect.Pointer, v.Kind() == reflect.Interface:
		return Dump(v.Elem())
	case isTime && t.IsZero():
		return ""
	case isTime:
		return t.Format(time.RFC3339Nano)
	case v.Kind() == reflect.String:
		return fmt.Sprintf("%q", v.String())
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		for _, item := range v.Seq2() {
			parts = append(parts, Dump(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case v.Kind() == reflect.Map:
		for key, item := range v.Seq2() {
			parts = append(parts, Dump(key)+":"+Dump(item))
		}
	case v.Kind() == reflect.Struct:
		parts = dumpFields(v)
	default:
		return fmt.Sprint(v.Interface())
	}
	slices.Sort(parts)
	return "{" + strings.Join(parts, " ") + "}"
}
`
