package web

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/bubgen/bubgen/runtime/bub"
)

// renderBody decodes a response body to text, and converts HTML to Markdown.
func renderBody(body []byte, contentType string, page *url.URL) (string, error) {
	sniffed := http.DetectContentType(body)
	mediaType, _, _ := strings.Cut(strings.ToLower(cmp.Or(contentType, sniffed)), ";")
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(mediaType, "text/") {
		return "", bub.Errorf(bub.ErrorTool, "the response is %s (%d bytes), and only text can be fetched", mediaType, len(body))
	}
	// DetermineEncoding inspects only the first KiB, and reports ASCII there as Windows-1252.
	if encoding, _, declared := charset.DetermineEncoding(body, contentType); declared || !utf8.Valid(body) {
		body, _ = encoding.NewDecoder().Bytes(body) // Decoders replace invalid bytes and never fail.
	}
	text := string(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if mediaType = strings.TrimSpace(mediaType); mediaType == "text/html" || mediaType == "application/xhtml+xml" {
		var err error
		if text, err = convertToMarkdown(text, page); err != nil {
			return "", err
		}
	}
	if strings.TrimSpace(text) == "" {
		return "(the page has no text)", nil
	}
	return text, nil
}
