package tape_test

import (
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

func TestPrepareRejectsInvalidEntries(t *testing.T) {
	for _, c := range []struct{ payload, meta, expected string }{
		{``, ``, "JSON objects"},
		{`[1]`, ``, "JSON objects"},
		{`{"a": `, ``, "JSON objects"},
		{`{}, "id": 1`, ``, "JSON objects"},
		{`{}`, `"text"`, "JSON objects"},
		{strings.Repeat(" ", tape.MaxEntry) + `{}`, ``, "limit is 64 MiB"},
	} {
		_, err := tape.Prepare([]tape.Entry{tape.Anchor("fine", nil), {Kind: tape.KindMessage, Payload: []byte(c.payload), Meta: []byte(c.meta)}})
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("payload %.20q, meta %q: got %v, expected %q", c.payload, c.meta, err, c.expected)
		}
	}
}

func TestPrepareFillsMeta(t *testing.T) {
	for _, meta := range []string{"", "null"} {
		got, err := tape.Prepare([]tape.Entry{{Payload: []byte(`{}`), Meta: []byte(meta)}})
		if err != nil || string(got[0].Meta) != "{}" {
			t.Errorf("meta %q: got %v, %v", meta, got, err)
		}
	}
}
