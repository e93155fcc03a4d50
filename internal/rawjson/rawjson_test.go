package rawjson_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bubgen/bubgen/internal/rawjson"
)

func ExampleForEachMember() {
	ok := rawjson.ForEachMember([]byte(`{"role": "user", "tags": [1, 2]}`), func(name, value []byte) {
		fmt.Printf("%s is %s\n", name, value)
	})
	fmt.Println(ok)
	// Output:
	// role is "user"
	// tags is [1, 2]
	// true
}

// equalIgnoringReplacements compares got and expected, allowing a different number of U+FFFD for a run of invalid
// input. A lone surrogate escape also consumes the escape that follows it.
func equalIgnoringReplacements(got, expected string) bool {
	ascii := func(r rune) rune {
		if r >= utf8.RuneSelf {
			return -1
		}
		return r
	}
	return got == expected ||
		strings.Contains(got, "\ufffd") && strings.Contains(expected, "\ufffd") && utf8.ValidString(got) && strings.Map(ascii, got) == strings.Map(ascii, expected)
}

// FuzzAgreesWithEncodingJSON compares this package with encoding/json on arbitrary input.
func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		``, `null`, `{}`, ` [ ] `, `{"a":1,"a":[2, {}],"\u0041":null} `, `{"a":1}{}`, `{"a":1,}`, `{"a"}`, `{1:2}`, `[1,]`, `[1}`, `{"a":1`,
		`{}-`, `{} "`, `[]1e`, `["user", "users", "\u0075ser", "", 1234.5, 12]`,
		`["<\n\u2028", "\ud83d\ude00", "\ud83d", "\ud83dx\ude00", "\ud83d\u0041", 1e9]`, "{\"\xff\":\"\xe8\xa1\"}", "[\"\xe8\xa1\"]", "[\"\x01\"]",
		`{"a":` + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000) + `}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		text := []byte(input)
		var expectedObject map[string]json.RawMessage
		isObject := json.Unmarshal(text, &expectedObject) == nil && expectedObject != nil
		object := map[string]json.RawMessage{}
		ok := rawjson.ForEachMember(text, func(name, value []byte) { object[string(name)] = value })
		unicodeNames := !strings.Contains(fmt.Sprint(slices.Collect(maps.Keys(expectedObject))), "\ufffd")
		if ok != isObject || rawjson.IsObject(text) != isObject || ok && unicodeNames && !reflect.DeepEqual(object, expectedObject) {
			t.Errorf("got the members %s (%v), expected %s (%v)", object, ok, expectedObject, isObject)
		}
		if got, ok := rawjson.GetMember(text, "a"); ok != isObject || string(got) != string(expectedObject["a"]) {
			t.Errorf("got the member %s (%v), expected %s", got, ok, expectedObject["a"])
		}

		var expectedArray []json.RawMessage
		isArray := json.Unmarshal(text, &expectedArray) == nil && expectedArray != nil
		array := []json.RawMessage{}
		ok = rawjson.ForEachElement(text, func(value []byte) { array = append(array, value) })
		if ok != isArray || ok && !reflect.DeepEqual(array, expectedArray) {
			t.Errorf("got the elements %s (%v), expected %s (%v)", array, ok, expectedArray, isArray)
		}

		for _, value := range expectedArray {
			var expected *string
			err := json.Unmarshal(value, &expected)
			got, ok := rawjson.DecodeString(value)
			if rawjson.IsNull(value) != (err == nil && expected == nil) || ok != (err == nil && expected != nil) || ok && !equalIgnoringReplacements(got, *expected) {
				t.Errorf("%s reads as %q (%v)", value, got, ok)
			}
			if interned, isString := rawjson.InternString(value, "user", ""); interned != got || isString != ok {
				t.Errorf("%s reads as %q (%v) among words, and else as %q", value, interned, isString, got)
			}
		}

		var decoded string
		if err := json.Unmarshal(rawjson.AppendString(nil, input), &decoded); err != nil || decoded != strings.ToValidUTF8(input, "\ufffd") {
			t.Errorf("it came back as %q (%v)", decoded, err)
		}
		if string(text) != input {
			t.Errorf("the text was changed to %q", text)
		}
	})
}
