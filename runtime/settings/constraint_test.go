package settings_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/settings"
)

type port int

func (p port) Validate() error {
	if p == 22 {
		return errors.New("port 22 is reserved")
	}
	return nil
}

// A words is a string or a list of strings in JSON.
type words []string

func (w *words) UnmarshalJSON(text []byte) error {
	var line string
	if json.Unmarshal(text, &line) == nil {
		*w = strings.Fields(line)
		return nil
	}
	return json.Unmarshal(text, (*[]string)(w))
}

func TestSetTextChecksTypesAndConstraints(t *testing.T) {
	for _, c := range []struct {
		value                  any
		schema, text, expected string
	}{
		{new(int), `{"maximum":10}`, "9999", "the value must be at most 10"},
		{new([]string), `{"items":{"enum":["a","b"]}}`, "a,purple", "1: the value must be one of: a, b"},
		{new(map[string]int), `{"propertyNames":{"enum":["a"]}}`, `{"b":1}`, "b: the key must be one of: a"},
		{new(settings.Secret), `{"pattern":"^sk-"}`, "hunter2", "the value must match the pattern ^sk-"},
		{new([2]int), "", "1,2", "&[1 2]"},
		{new([2]int), "", "1,2,3", "the value must have 2 items, not 3"},
		{new(map[int]bool), "", `{"-4":true}`, "&map[-4:true]"},
		{new([]port), "", "80,22", "1: port 22 is reserved"},
		{new(words), "", "a b", "&[a b]"},
		{new(words), "", `["a b"]`, "&[a b]"},
	} {
		got := c.value
		if err := (settings.Field{Value: c.value, Schema: c.schema}).SetText(c.text); err != nil {
			got = err
		}
		if fmt.Sprint(got) != c.expected {
			t.Errorf("%T from %s: got %v, expected %s", c.value, c.text, got, c.expected)
		}
	}
}

func TestSetChecksMapEntries(t *testing.T) {
	store := settings.Load(settings.Options{Home: t.TempDir(), Workspace: t.TempDir()})
	store.Bind(settings.Field{Key: "limits", Value: new(map[int]int), Schema: `{"additionalProperties":{"maximum":10}}`})
	for key, expected := range map[string]string{"limits.1": "limits.1: the value must be at most 10", "limits.x": "limits.x: expected an integer"} {
		if err := store.Set(key, "11"); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", key, err, expected)
		}
	}
	if _, err := os.Stat(store.Path()); err == nil {
		t.Error("an invalid value was saved")
	}
}

func TestArrayOfSecretsIsMasked(t *testing.T) {
	store := settings.Load(settings.Options{Home: t.TempDir(), Workspace: t.TempDir(), Environ: []string{"KEYS=first-secret-1,other-secret-2"}})
	store.Bind(settings.Field{Key: "keys", Value: new([2]settings.Secret)})
	if got, _ := store.Get("keys"); got != `["[secret]","[secret]"]` || store.Redact("other-secret-2") != settings.Masked {
		t.Errorf("keys is %q, and the redacted secret %q", got, store.Redact("other-secret-2"))
	}
}
