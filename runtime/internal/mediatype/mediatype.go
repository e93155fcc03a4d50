// Package mediatype recognizes the media formats that models accept. It replaces http.DetectContentType in the
// kernel, which must not link net/http into an agent that makes no requests.
package mediatype

import (
	"bytes"
	"unicode/utf8"
)

// Detect returns the MIME type that the signature of data denotes, or "" for text and for an unknown format.
func Detect(data []byte) string {
	for _, format := range []struct {
		offset          int
		signature, mime string
	}{
		{0, "\x89PNG\r\n", "image/png"}, {0, "\xff\xd8\xff", "image/jpeg"}, {0, "GIF8", "image/gif"}, {8, "WEBPVP", "image/webp"},
		{8, "WAVE", "audio/wav"}, {0, "ID3", "audio/mpeg"}, {0, "\xff\xfb", "audio/mpeg"}, {0, "OggS", "audio/ogg"},
		{4, "ftypisom", "video/mp4"}, {4, "ftypmp4", "video/mp4"}, {0, "%PDF-", "application/pdf"},
	} {
		if bytes.HasPrefix(data[min(format.offset, len(data)):], []byte(format.signature)) && (bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data)) {
			return format.mime
		}
	}
	return ""
}

// IsBinary reports whether data contains a NUL byte or is media. Text in a legacy encoding is not binary.
func IsBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 || Detect(data) != "" }
