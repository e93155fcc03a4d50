package tape_test

import (
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

func TestTextReturnsUnescapedStringValues(t *testing.T) {
	e := tape.Entry{Payload: []byte(`{"key" : "one", "n": 1, "list": [" \"two\": ", "", {"deep\\": "\u4e09\\"}], "last": ":"}`)}
	if got, expected := e.Text(), "one\n\"two\":\n三\\\n:"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
