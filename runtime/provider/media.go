package provider

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// PDF is the media type of a PDF document.
const PDF = "application/pdf"

// HasMedia reports whether content has a media part.
func HasMedia(content bub.Prompt) bool { return slices.ContainsFunc(content, bub.Part.IsMedia) }

// IsImage reports whether p is an image in a format that every API accepts.
func IsImage(p bub.Part) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, p.MIME)
}

// EncodeBase64 returns the content of p in base64, or "" if p only has a remote URL.
func EncodeBase64(p bub.Part) string {
	if len(p.Data) == 0 && strings.HasPrefix(p.URL, "data:") {
		_, data, _ := strings.Cut(p.URL, ";base64,")
		return data
	}
	return base64.StdEncoding.EncodeToString(p.Data)
}

// FormatAsText returns p as text. It inlines a text file, and replaces other media with a placeholder, so that the
// model can report what it did not receive.
func FormatAsText(p bub.Part) string {
	name := cmp.Or(p.Name, "unnamed")
	switch {
	case !p.IsMedia():
		return p.Text
	case len(p.Data) > 0 && (strings.HasPrefix(p.MIME, "text/") || p.MIME == "application/json"):
		return fmt.Sprintf("[attachment %q]\n%s", name, p.Data)
	}
	return fmt.Sprintf("[attachment %q omitted: unsupported media type %s]", name, p.MIME)
}
