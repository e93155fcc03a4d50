package provider

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Written is a field of a request body that appends its own JSON value to body and returns the result.
type Written func(body []byte) []byte

// MarshalJSON implements [json.Marshaler].
func (w Written) MarshalJSON() ([]byte, error) { return w(nil), nil }

// encodeBody marshals fields, overridden by extra, as an object with sorted keys. A nil value removes its field.
// Invalid UTF-8 becomes U+FFFD. sizeHint is the initial capacity of the result.
func encodeBody(fields, extra map[string]any, sizeHint int) ([]byte, error) {
	maps.Copy(fields, extra)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	body := bytes.NewBuffer(make([]byte, 0, sizeHint))
	// Protocol.Encode is documented in terms of encoding/json, so its struct tags apply.
	if err := json.MarshalWrite(body, fields, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false)); err != nil {
		return nil, bub.Errorf(bub.ErrorConfig, "cannot encode the request as JSON (%w): check completion_args", err)
	}
	return body.Bytes(), nil
}

// estimateBodySize returns a buffer size at which encoding r rarely reallocates.
func (r *Request) estimateBodySize() int {
	const overhead = 80 // The JSON keys and short values around one text.
	size := 4*overhead + len(r.System)
	for _, t := range r.Tools {
		size += overhead + len(t.Description) + len(t.Schema)
	}
	for _, m := range r.Messages {
		for j := range m.Content {
			size += overhead + len(m.Content[j].Text) + len(m.Content[j].URL) + len(m.Content[j].Data)*4/3
		}
		for _, call := range m.Calls {
			size += 2*overhead + len(call.Arguments)
		}
	}
	return size + size/2 // Escapes add bytes, and the encoder grows a buffer that is over 80% full.
}
