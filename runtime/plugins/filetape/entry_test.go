package filetape

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

func TestWrittenLineIsCanonical(t *testing.T) {
	written, err := appendLine(nil, tape.Entry{ID: 7, Kind: tape.KindMessage, Payload: []byte(`{"a": 1}`), Meta: emptyMeta, Date: tape.DateLayout})
	if err != nil || !new(rawFields).parseCanonicalLine(bytes.TrimSpace(written)) {
		t.Errorf("%s is rejected by parseCanonicalLine (%v)", written, err)
	}
}

func FuzzCanonicalParserMatchesGeneralParser(f *testing.F) {
	const rest = `, "meta": {}, "date": "d"}`
	for _, seed := range []string{
		`{"id": 1, "kind": "k", "payload": {"a": [1, "\", \"meta\": {}"]}` + rest,
		`{"id": 1, "kind": "k", "payload": {}, "kind": "other", "more": {}` + rest,
		`{"id": 01, "kind": "k", "payload": {}` + rest,
		`{"id": 1 , "kind": "k", "payload":  {} ` + rest,
		`{"id": 1, "kind": "a, b", "payload": {"a":}` + rest,
		`{"id": 1, "kind": "k", "payload": {}, "meta": {}, "date": "d","id":2}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var canonical, general rawFields
		if !canonical.parseCanonicalLine(text) {
			return
		}
		if canonical.meta = emptyMeta; !general.parseAnyLine(text) || !reflect.DeepEqual(canonical, general) {
			t.Errorf("parseCanonicalLine returned %q, parseAnyLine %q", canonical, general)
		}
	})
}
