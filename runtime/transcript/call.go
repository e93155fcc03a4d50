package transcript

import (
	"errors"
	"fmt"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
)

// appendCall appends c in the format of OpenAI's chat completions API.
func appendCall(out []byte, c bub.ToolCall) []byte {
	out = rawjson.AppendMember(out, `{"id":`, c.ID)
	out = rawjson.AppendMember(out, `,"type":"function","function":{"name":`, c.Name)
	return append(rawjson.AppendMember(out, `,"arguments":`, string(c.Arguments)), "}}"...)
}

var errInvalidCalls = errors.New("calls must be a list of functions whose id, name and arguments are strings")

// decodeCalls decodes list, which may be null or absent. A call without an id gets one derived from entryID and
// its index.
func decodeCalls(entryID int64, list []byte) (calls []bub.ToolCall, err error) {
	if rawjson.IsNull(list) {
		return nil, nil
	}
	valid := true
	decodeText := func(value []byte) string {
		s, ok := rawjson.DecodeString(value)
		valid = valid && (ok || rawjson.IsNull(value))
		return s
	}
	selectMembers := func(value []byte, fields ...rawjson.Field) {
		valid = valid && (rawjson.IsNull(value) || rawjson.SelectMembers(value, fields...))
	}
	isList := rawjson.ForEachElement(list, func(value []byte) {
		var id, function, name, arguments []byte
		selectMembers(value, rawjson.NewField("id", &id), rawjson.NewField("function", &function))
		selectMembers(function, rawjson.NewField("name", &name), rawjson.NewField("arguments", &arguments))
		c := bub.ToolCall{ID: decodeText(id), Name: decodeText(name), Arguments: []byte(decodeText(arguments))}
		if c.ID == "" {
			c.ID = fmt.Sprintf("call_%d_%d", entryID, len(calls))
		}
		calls = append(calls, c)
	})
	if !isList || !valid {
		return nil, errInvalidCalls
	}
	return calls, nil
}
