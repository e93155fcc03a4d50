package transcript

import (
	"encoding/json"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

type entryMeta struct {
	Context *bool       `json:"context,omitempty"`
	Opaque  *bub.Opaque `json:"opaque,omitempty"`
	// Media is indexed like the results of a tool_result entry.
	Media [][]contentPart `json:"media,omitempty"`
	Copy  bool            `json:"copy,omitempty"`
}

// IsInContext reports whether e may be sent to the model: see [ExcludeFromContext].
func IsInContext(e tape.Entry) bool { return decodeMeta(e.Meta).isInContext() }

func (m entryMeta) isInContext() bool { return m.Context == nil || *m.Context }

// decodeMeta decodes this package's keys from text. Any plugin may write the meta, so a value of another type is
// ignored.
func decodeMeta(text []byte) (m entryMeta) {
	var context, opaque, media, isCopy []byte
	if len(text) <= len("{}") || !rawjson.SelectMembers(text, rawjson.NewField("context", &context), rawjson.NewField("opaque", &opaque),
		rawjson.NewField("media", &media), rawjson.NewField("copy", &isCopy)) {
		return m
	}
	m.Copy = string(isCopy) == "true"
	if context != nil {
		m.Context = new(string(context) != "false")
	}
	if opaque != nil {
		var decoded *bub.Opaque // Decoding into m would put it on the heap for every entry.
		_ = json.Unmarshal(opaque, &decoded)
		m.Opaque = decoded
	}
	if media != nil {
		var decoded [][]contentPart
		_ = json.Unmarshal(media, &decoded)
		m.Media = decoded
	}
	return m
}

// IsCopy reports whether e was created by [NewCopyEntries].
func IsCopy(e tape.Entry) bool { return decodeMeta(e.Meta).Copy }

// IsResult reports whether e holds results of the preceding calls, as a tool_result entry or a tool message.
func IsResult(e tape.Entry) bool {
	role, _ := rawjson.GetMember(e.Payload, "role")
	return e.Kind == tape.KindToolResult || e.Kind == tape.KindMessage && string(role) == `"tool"`
}
