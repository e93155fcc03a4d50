package tools

import (
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/bub"
)

// redactMedia masks the secrets in the parts of media that hold text, which models receive as text. It modifies media.
func (x *Executor) redactMedia(media []bub.Part) []bub.Part {
	for i, part := range media {
		if len(part.Data) > 0 && utf8.Valid(part.Data) {
			media[i].Data = []byte(x.Reporter.Redact(string(part.Data)))
		}
	}
	return media
}
