package acp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

// decodePrompt returns the message for blocks. Only a prompt of one text block can be a command, so that an
// attached file never becomes part of a command line.
func (s *session) decodePrompt(blocks []sdk.ContentBlock) (*bub.Envelope, error) {
	var prompt bub.Prompt
	m := s.newMessage("")
	for i, block := range blocks {
		part, err := decodeBlock(block)
		if err != nil {
			return nil, bub.Errorf(bub.ErrorInvalidInput, "prompt[%d]: %w", i, err)
		}
		if prompt = append(prompt, part); part.IsMedia() {
			m.Media = append(m.Media, part)
		}
	}
	m.Content = prompt.String()
	if strings.TrimSpace(m.Content) == "" && len(m.Media) == 0 {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "prompt is empty")
	}
	if m.Literal = len(blocks) > 1 || blocks[0].Text == nil; !m.Literal {
		m.Content = s.convertSlashCommand(m.Content)
	}
	return m, nil
}

func decodeBlock(block sdk.ContentBlock) (bub.Part, error) {
	switch {
	case block.Text != nil:
		return bub.Part{Text: block.Text.Text}, nil
	case block.Image != nil:
		return decodeMedia(block.Image.Data, &block.Image.MimeType, "")
	case block.Audio != nil:
		return decodeMedia(block.Audio.Data, &block.Audio.MimeType, "")
	case block.ResourceLink != nil:
		return bub.Part{Text: fmt.Sprintf("[%s](%s)", block.ResourceLink.Name, block.ResourceLink.Uri)}, nil
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		resource := block.Resource.Resource.TextResourceContents
		return bub.Part{Text: resource.Uri + ":\n" + formatCodeBlock(resource.Text)}, nil
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		resource := block.Resource.Resource.BlobResourceContents
		return decodeMedia(resource.Blob, resource.MimeType, path.Base(resource.Uri))
	}
	return bub.Part{}, bub.Errorf(bub.ErrorInvalidInput, "unsupported content type")
}

func decodeMedia(encoded string, mimeType *string, name string) (part bub.Part, err error) {
	part = bub.Part{MIME: cmp.Or(*cmp.Or(mimeType, new("")), "application/octet-stream"), Name: name}
	part.Data, err = base64.StdEncoding.DecodeString(encoded)
	return part, err
}

// encodePart returns part as a block. Media other than image data becomes a placeholder.
func encodePart(part bub.Part) sdk.ContentBlock {
	switch {
	case !part.IsMedia():
		return sdk.TextBlock(part.Text)
	case strings.HasPrefix(part.MIME, "image/") && len(part.Data) > 0:
		return sdk.ImageBlock(base64.StdEncoding.EncodeToString(part.Data), part.MIME)
	}
	return sdk.TextBlock("[Attachment: " + part.MIME + "]")
}

// formatCodeBlock returns Markdown that displays text verbatim. Its fence is longer than any run of backticks in text.
func formatCodeBlock(text string) string {
	fenceLength, runLength := 3, 0
	for _, c := range []byte(text) {
		if runLength++; c != '`' {
			runLength = 0
		}
		fenceLength = max(fenceLength, runLength+1)
	}
	fence := strings.Repeat("`", fenceLength)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
