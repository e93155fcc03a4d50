package credential

import (
	"regexp"
	"strings"

	"github.com/bubgen/bubgen/runtime/settings"
)

// MaskPrivateKeys masks the body of each PEM private key in text. It masks runs of Base64 characters and not whole
// lines, so it handles a key in a diff, in JSON or with line numbers, and one whose end is truncated.
func MaskPrivateKeys(text string) string {
	if !strings.Contains(text, "PRIVATE KEY") {
		return text
	}
	// A block ends at the END boundary, or with text. The patterns are compiled here to keep that out of startup.
	block := regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END |$)`)
	body := regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*|[A-Za-z0-9+/]+=*(?:\s|\\[nr])+[-+]?-----END $`)
	return block.ReplaceAllStringFunc(text, func(key string) string {
		return body.ReplaceAllStringFunc(key, func(match string) string { // The last line of a body may be short.
			if i := strings.IndexAny(match, " \t\r\n\\"); strings.HasSuffix(match, "-----END ") {
				return settings.Masked + match[i:]
			}
			return settings.Masked
		})
	})
}
