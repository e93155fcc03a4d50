package mcp

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
)

// convertResult returns the text and the media of result. The text has a placeholder for each binary block.
func convertResult(result *sdk.CallToolResult) (text string, media []bub.Part) {
	var lines []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			lines = append(lines, content.Text)
		case *sdk.ImageContent:
			lines = append(lines, fmt.Sprintf("[Binary content: image %s]", content.MIMEType))
			media = append(media, bub.Part{MIME: content.MIMEType, Data: content.Data})
		case *sdk.AudioContent:
			lines = append(lines, fmt.Sprintf("[Binary content: audio %s]", content.MIMEType))
			media = append(media, bub.Part{MIME: content.MIMEType, Data: content.Data})
		case *sdk.ResourceLink:
			lines = append(lines, strings.TrimSpace(formatResource(content.URI, content.MIMEType)+" "+cmp.Or(content.Description, content.Name)))
		case *sdk.EmbeddedResource:
			if r := content.Resource; r != nil {
				lines = append(lines, cmp.Or(r.Text, formatResource(r.URI, r.MIMEType)))
				media = append(media, bub.Part{MIME: r.MIMEType, Data: r.Blob, Name: path.Base(r.URI)})
			}
		}
	}
	media = slices.DeleteFunc(media, func(part bub.Part) bool { return len(part.Data) == 0 })
	if value := result.StructuredContent; value != nil && !slices.ContainsFunc(lines, func(line string) bool { return isTextOf(line, value) }) {
		encoded, _ := bub.JSONResult(value, nil) // It was decoded from JSON.
		for _, part := range media {
			encoded = strings.ReplaceAll(encoded, `"`+base64.StdEncoding.EncodeToString(part.Data)+`"`, `"[attached]"`)
		}
		lines = append(lines, encoded)
	}
	return strings.Join(lines, "\n"), media
}

// isTextOf reports whether text already conveys the structured content value. Servers repeat it as JSON, and wrap a
// result that is not an object in an object with one member.
func isTextOf(text string, value any) bool {
	candidates := []any{value}
	if object, _ := value.(map[string]any); len(object) == 1 {
		for _, member := range object {
			candidates = append(candidates, member)
		}
	}
	var decoded any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // The SDK decodes value in this way.
	isJSON := decoder.Decode(&decoded) == nil
	return slices.ContainsFunc(candidates, func(candidate any) bool {
		return candidate == any(text) || isJSON && reflect.DeepEqual(candidate, decoded)
	})
}

func formatResource(uri, mimeType string) string {
	return fmt.Sprintf("[Resource content: %s (%s)]", uri, cmp.Or(mimeType, "unknown type"))
}
