package channel

import (
	"context"
	"log/slog"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

func TestAttachmentIsTypedByItsContent(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00"
	for _, c := range []struct{ declared, data, expected string }{
		{"image/webp", png, "[file] image/png " + png},
		{"application/octet-stream", "%PDF-1.7", "[file] application/pdf %PDF-1.7"},
		{"application/x-yaml", "a: 1", "[file] text/plain a: 1"},
		{"image/svg+xml", "<svg/>", "[file] text/plain <svg/>"},
		{"text/csv; charset=utf-8", "BMI,age", "[file] text/csv BMI,age"},
		{"text/plain", "\xff\xfeh\x00i\x00", "[file] text/plain hi"},
		{"text/plain", "caf\xe9", "[file, not loaded: text is not valid UTF-8]"},
		{"audio/ogg", "OggS\x00", "[file] audio/ogg OggS\x00"},
		{"", "PK\x03\x04", "[file] application/zip PK\x03\x04"},
	} {
		var m bub.Envelope
		fetch := func(context.Context) ([]byte, error) { return []byte(c.data), nil }
		downloadAttachments(t.Context(), slog.New(slog.DiscardHandler), &m, []Attachment{{Kind: "file", MIME: c.declared, Fetch: fetch}})
		got := m.Content
		for _, part := range m.Media {
			got += " " + part.MIME + " " + string(part.Data)
		}
		if got != c.expected {
			t.Errorf("%s: got %q, expected %q", c.declared, got, c.expected)
		}
	}
}
