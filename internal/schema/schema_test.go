package schema_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/schema"
)

const forecast = `{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer","default":1},` +
	`"unit":{"type":"string","enum":["c","f"]},"hourly":{"type":"boolean"},"tags":{"type":"array","items":{"type":"string"}},` +
	`"stops":{"type":"array","items":{"type":"object","properties":{"km":{"type":"number","default":0.5}}}}},"required":["city"]}`

type arguments struct {
	City   string   `json:"city"`
	Days   int8     `json:"days"`
	Unit   string   `json:"unit"`
	Hourly bool     `json:"hourly"`
	Tags   []string `json:"tags"`
	Stops  []struct {
		KM float64 `json:"km"`
	} `json:"stops"`
}

func mustParse(t testing.TB, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Parse(json.RawMessage(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func decodeToString(s *schema.Schema, call json.RawMessage) string {
	var got arguments
	if err := s.Decode(call, &got); err != nil {
		return err.Error()
	}
	return fmt.Sprint(got)
}

func TestDecode(t *testing.T) {
	s := mustParse(t, forecast)
	for call, expected := range map[string]string{
		`{"city":"Oslo"}`:                       `{Oslo 1  false [] []}`,
		`{"city":"Oslo","days":null}`:           `{Oslo 1  false [] []}`,
		`{"city":"Oslo","days":0}`:              `{Oslo 0  false [] []}`,
		`{"city":"Oslo","days":3.0}`:            `{Oslo 3  false [] []}`,
		`{"city":"Oslo","stops":[{},{"km":2}]}`: `{Oslo 1  false [] [{0.5} {2}]}`,
		``:                                      `argument "city" is missing`,
		`null`:                                  `argument "city" is missing`,
		`[]`:                                    `the arguments must be of type object`,
		`{"city":`:                              `the arguments are not valid JSON: unexpected EOF`,
		`{"city":"a"}{"city":"b"}`:              `the arguments are not valid JSON: unexpected data after the first value`,
		`{"citty":"Oslo"}`:                      "unknown argument \"citty\"; did you mean \"city\"?\nargument \"city\" is missing",
		`{"city":"Oslo","days":1.5}`:            `argument "days" must be of type integer`,
		`{"city":"Oslo","days":300}`:            `argument "days" cannot be the number 300`,
		`{"city":7.10,"days":"3","hourly":"True"}`:   `{7.10 3  true [] []}`,
		`{"city":"[1]","tags":"[\"a\", 2]"}`:         `{[1] 1  false [a 2] []}`,
		`{"city":"Oslo","stops":["{\"km\":\"2\"}"]}`: `{Oslo 1  false [] [{2}]}`,
		`{"city":"Oslo","days":"1.5"}`:               `argument "days" must be of type integer`,
		`{"city":"Oslo","days":""}`:                  `argument "days" must be of type integer`,
		`{"city":"Oslo","days":1e999999999}`:         `argument "days" must be of type integer`,
		`{"city":"Oslo","hourly":1}`:                 `argument "hourly" must be of type boolean`,
		`{"city":"Oslo","tags":"a"}`:                 `argument "tags" must be of type array`,
		`{"city":true}`:                              `argument "city" must be of type string`,
		`{"city":"Oslo","unit":"k"}`:                 `argument "unit" must be one of: c, f`,
		`{"city":"Oslo","stops":[{"km":"2 km"}]}`:    `argument "stops[0].km" must be of type number`,
	} {
		if got := decodeToString(s, json.RawMessage(call)); got != expected {
			t.Errorf("%s:\n got %s\nexpected %s", call, got, expected)
		}
	}
}

func TestFromWords(t *testing.T) {
	s := mustParse(t, forecast)
	for line, expected := range map[string]string{
		"Oslo 3":                     `{Oslo 3  false [] []}`,
		"007 hourly=True tags=1,b":   `{007 1  true [1 b] []}`,
		`city=a=b tags=["x,y"]`:      `{a=b 1  false [x,y] []}`,
		"https://example.com/?q=1":   `{https://example.com/?q=1 1  false [] []}`,
		"Oslo days=many":             `argument "days" must be of type integer`,
		"days=3 Oslo":                `positional argument "Oslo" must come before named arguments`,
		"Oslo city=Rome":             `argument "city" is given twice`,
		"Oslo 1 c true a [] surplus": `unexpected extra argument "surplus"; quote words that belong together`,
	} {
		call, err := s.FromWords(strings.Fields(line))
		got := fmt.Sprint(err)
		if err == nil {
			got = decodeToString(s, call)
		}
		if got != expected {
			t.Errorf("%s:\n got %s\nexpected %s", line, got, expected)
		}
	}
}

func TestRoundTripKeepsOrder(t *testing.T) {
	if text, err := json.Marshal(mustParse(t, forecast)); err != nil || string(text) != forecast {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestHandWrittenKeywordsAreEnforced(t *testing.T) {
	for _, c := range []struct{ schema, valid, invalid, expected string }{
		{`{"type":"integer","minimum":1,"maximum":10}`, `10`, `9999`, "must be at most 10"},
		{`{"exclusiveMinimum":0,"multipleOf":0.1}`, `0.3`, `0`, "must be greater than 0"},
		{`{"type":["string","null"],"maxLength":1}`, `"é"`, `[]`, "must be of type string or null"},
		{`{"enum":[1,"a",{"b":[]}]}`, `1.0`, `"1"`, `must be one of: 1, a, {"b":[]}`},
		{`{"const":"a"}`, `"a"`, `"b"`, `must be "a"`},
		{`{"uniqueItems":true}`, `[1,"1"]`, `[1,1.0]`, "must not contain duplicates"},
		{`{"minProperties":1}`, `{"a":1}`, `{}`, "must not be empty"},
		{`{"anyOf":[{"type":"string"},{"type":"boolean"}]}`, `true`, `1`, `must be of type string, or argument "v" must be of type boolean`},
		{`{"oneOf":[{"minimum":1},{"maximum":5}]}`, `9`, `3`, "must match only one alternative of oneOf"},
		{`{"allOf":[{"pattern":"^a"}],"not":{"const":"ab"}}`, `"ac"`, `"ab"`, "must not match the schema in not"},
		{`{"pattern":"(?=a)"}`, `1`, `"a"`, "has an invalid pattern"},
		{`{"$ref":"#"}`, `{"v":{}}`, strings.Repeat(`{"v":`, 70) + `{}` + strings.Repeat(`}`, 70), "exceeds the nesting limit of 64 levels"},
		{`{"$ref":"#/$defs/loop"}`, `null`, `1`, "exceeds the nesting limit of 64 levels"},
		{`{"$ref":"https://example.com/a"}`, `null`, `1`, "has the unsupported reference"},
	} {
		s := mustParse(t, `{"type":"object","properties":{"v":`+c.schema+`},"$defs":{"loop":{"$ref":"#/$defs/loop"}}}`)
		if err := s.Decode([]byte(`{"v":`+c.valid+`}`), new(any)); err != nil {
			t.Errorf("%s rejects %s: %v", c.schema, c.valid, err)
		}
		if err := s.Decode([]byte(`{"v":`+c.invalid+`}`), new(any)); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s, %s: got %v, expected %q", c.schema, c.invalid, err, c.expected)
		}
	}
}

type even int

func (n even) Validate() error {
	if n%2 != 0 {
		return errors.New("odd")
	}
	return nil
}

type span struct{ From, To even }

func (s *span) Validate() error {
	if s.From > s.To {
		return errors.New("reversed")
	}
	return nil
}

func TestDecodeCallsValidate(t *testing.T) {
	for call, expected := range map[string]string{
		`{"from":2,"to":4,"spans":[{"To":2}]}`: "<nil>",
		`{"From":4,"To":2}`:                    "reversed",
		`{"From":3}`:                           `argument "From": odd`,
		`{"Spans":[{},{"From":2}]}`:            `argument "Spans[1]": reversed`,
	} {
		var target struct {
			Span  *span `json:",embed"`
			Spans []span
		}
		if got := fmt.Sprint(mustParse(t, `{"type":"object"}`).Decode([]byte(call), &target)); got != expected {
			t.Errorf("%s: got %s, expected %s", call, got, expected)
		}
	}
}

func TestDecodeAppliesFormats(t *testing.T) {
	var got struct {
		Clock time.Time     `json:"clock,format:'Jan-2,2006'"`
		Epoch *time.Time    `json:"epoch,omitzero,format:unixmilli"`
		Wait  time.Duration `json:"wait,format:sec"`
		Data  []byte        `json:"data,format:base32"`
	}
	s := mustParse(t, `{"type":"object"}`)
	err := s.Decode([]byte(`{"clock":"Feb-3,2030","epoch":1500,"wait":0.25,"data":"ME======"}`), &got)
	const expected = "{2030-02-03 00:00:00 +0000 UTC 1970-01-01 00:00:01.5 +0000 UTC 250ms [97]}"
	if err != nil || fmt.Sprint(got) != expected {
		t.Errorf("got %v, %v", got, err)
	}
	if err := s.Decode([]byte(`{"clock":"today"}`), &got); fmt.Sprint(err) != `argument "clock": expected a time such as Jan-31,2030` {
		t.Errorf("an invalid time: %v", err)
	}
}

func TestCoerceArgumentsChangesOnlyCoercedCalls(t *testing.T) {
	for call, expected := range map[string]string{
		`{"days":"3", "city":"<a>"}`: `{"city":"<a>","days":3}`,
		`{"city": "Oslo"}`:           `{"city": "Oslo"}`,
		`{"days": "3"}`:              `{"days": "3"}`,
	} {
		if got := mustParse(t, forecast).CoerceArguments([]byte(call)); string(got) != expected {
			t.Errorf("%s: got %s, expected %s", call, got, expected)
		}
	}
}

func TestMarshalWritesDurationsWithUnits(t *testing.T) {
	got, err := schema.Marshal(map[string]any{"wait": 90 * time.Second, "none": []int(nil), "text": "<"})
	if err != nil || string(got) != `{"none":null,"text":"<","wait":"1m30s"}` {
		t.Errorf("got %s, %v", got, err)
	}
}

// FuzzFromWords checks that FromWords returns either an error or a JSON object.
func FuzzFromWords(f *testing.F) {
	f.Add(`Oslo days=3 tags=[1,"a"] stops={} hourly=NULL`)
	s := mustParse(f, forecast)
	f.Fuzz(func(t *testing.T, line string) {
		if call, err := s.FromWords(strings.Fields(line)); err == nil {
			if err := json.Unmarshal(call, new(map[string]json.RawMessage)); err != nil {
				t.Fatalf("%q became %s: %v", line, call, err)
			}
			decodeToString(s, call)
		}
	})
}
