package settings_test

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/settings"
)

type server struct {
	Command   string
	Retries   int    `default:"3"`
	Directory string `setting:"cwd"`
	Skipped   string `setting:"-"`
	Token     settings.Secret
}

func TestName(t *testing.T) {
	for field, expected := range map[string]string{
		"APIKey": "api_key", "MaxCalls": "max_calls", "BusyTimeoutMS": "busy_timeout_ms", "AllowIDs": "allow_ids",
		"URL": "url", "URLsPerHost": "urls_per_host", "HTTPUser": "http_user", "S3Bucket": "s3_bucket", "Max_Calls": "max_calls", "X": "x",
	} {
		if got := settings.Name(field); got != expected {
			t.Errorf("Name(%s) = %s, expected %s", field, got, expected)
		}
	}
}

func TestValues(t *testing.T) {
	text, manifest := settings.Field.SetText, settings.Field.SetJSON
	for _, c := range []struct {
		set      func(settings.Field, string) error
		input    string
		expected any
	}{
		{text, " as is ", " as is "},
		{text, "Yes", true},
		{text, " 20 ", 20},
		{text, "010", 10},
		{text, "1.5", 1.5},
		{text, "1m30s", 90 * time.Second},
		{text, "7", new(7)},
		{text, "a, b,,c,", []string{"a", "b", "c"}},
		{text, `["a,b", 12345678901234567890]`, []string{"a,b", "12345678901234567890"}},
		{text, "1,2", []int{1, 2}},
		{text, `{"n": 1, "f": [0.5, null]}`, map[string]any{"n": int64(1), "f": []any{0.5, nil}}},
		{text, "127.0.0.1", netip.MustParseAddr("127.0.0.1")},
		{text, `[{"command": "x", "cwd": "y"}]`, []server{{Command: "x", Directory: "y", Retries: 3}}},
		{text, "key\n", settings.NewSecret("key")},
		{manifest, `[-100123, "ann"]`, []string{"-100123", "ann"}},
		{manifest, `"1, 2"`, []int{1, 2}},
		{manifest, `2`, 2.0},
		{manifest, `"5s"`, 5 * time.Second},
		{manifest, `{"a": {"retries": 0}}`, map[string]*server{"a": {}}},
	} {
		got := reflect.New(reflect.TypeOf(c.expected))
		if err := c.set(settings.Field{Value: got.Interface()}, c.input); err != nil || !reflect.DeepEqual(got.Elem().Interface(), c.expected) {
			t.Errorf("%s gives %#v, %v; expected %#v", c.input, got.Elem(), err, c.expected)
		}
	}
}

func TestInvalidValues(t *testing.T) {
	text, manifest := settings.Field.SetText, settings.Field.SetJSON
	for _, c := range []struct {
		set      func(settings.Field, string) error
		target   any
		input    string
		expected string
	}{
		{text, new(int), "many", `expected an integer, not the string "many"`},
		{text, new(int8), "128", "from -128 to 127"},
		{text, new(uint8), "-1", "from 0 to 255"},
		{text, new(float64), "NaN", "expected a number"},
		{text, new(time.Duration), "30", "with a unit"},
		{text, new([]string), "[a, b]", "starts with [ but is not valid JSON"},
		{text, new(map[string]string), "a=b", "expected a table"},
		{text, new(chan int), "1", "unsupported setting type"},
		{text, new([]server), `[{"skipped": "x"}]`, `0.skipped: unknown key "skipped"; the keys are command, retries, cwd, token`},
		{manifest, new(int), `"20"`, "expected an integer"},
		{manifest, new(int), `1.5`, "expected an integer"},
		{manifest, new(string), `20`, "expected a string, not 20; put it in quotes"},
		{manifest, new(bool), `"true"`, "expected true or false"},
		{manifest, new([]string), `[1.5]`, "0: expected a string"},
		{manifest, new([]string), `true`, "expected a list"},
		{manifest, new(map[string]int), `"{}"`, "expected a table"},
		{manifest, new(settings.Secret), `"marker"`, "a secret cannot be set in a manifest"},
		{manifest, new([]settings.Secret), `"marker,marker"`, "1: a secret cannot"},
		{manifest, new(map[string]server), `{"a": {"token": "marker"}}`, "a.token: a secret cannot"},
		{text, new(map[string]settings.Secret), "marker", "expected a table, not a string"},
		{text, new([]server), `[{"retries": "marker"}]`, "expected an integer, not a string"},
	} {
		err := c.set(settings.Field{Value: c.target}, c.input)
		if err == nil || !strings.Contains(err.Error(), c.expected) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s as %T: %v; expected %s", c.input, c.target, err, c.expected)
		}
		if !reflect.ValueOf(c.target).Elem().IsZero() {
			t.Errorf("%s changed the field", c.input)
		}
	}
}

func TestTypesMadeAtRunTime(t *testing.T) {
	item := reflect.StructOf([]reflect.StructField{{Name: "MaxCalls", Type: reflect.TypeFor[int](), Tag: `default:"x"`}})
	err := settings.Field{Value: reflect.New(reflect.SliceOf(item)).Interface()}.SetJSON(`[{}]`)
	if e, ok := errors.AsType[*settings.Error](err); !ok || strings.Join(e.Path, " ") != "0 max_calls" {
		t.Errorf("error = %v", err)
	}
}

func ExampleField_SetJSON() {
	var servers []server
	fmt.Println(settings.Field{Value: &servers}.SetJSON(`[{"comand": "x"}, {"retries": "3"}]`))
	// Output:
	// 0.comand: unknown key "comand"; did you mean command?
	// 1.retries: expected an integer, not a string; write digits only, such as 20
}

func ExampleDefaults() {
	var config struct {
		Channels []string `default:"cli,webhook"`
		Retry    struct {
			After time.Duration `default:"2s"`
		}
	}
	err := settings.Defaults(&config)
	fmt.Println(config, err)
	// Output: {[cli webhook] {2s}} <nil>
}
