package transcript

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/internal/rawjson"
	"github.com/bubgen/bubgen/runtime/bub"
)

// A contentPart is an element of an OpenAI chat message's content.
type contentPart struct {
	Type  string    `json:"type"`
	Text  *string   `json:"text,omitempty"`
	Image mediaLink `json:"image_url,omitzero"`
	Video mediaLink `json:"video_url,omitzero"`
	Audio audioData `json:"input_audio,omitzero"`
	File  fileData  `json:"file,omitzero"`
}

type mediaLink struct {
	URL string `json:"url"`
}

type audioData struct {
	Data   []byte `json:"data"`
	Format string `json:"format"`
}

type fileData struct {
	Name string `json:"filename,omitempty"`
	URL  string `json:"file_data"`
}

func toParts(prompt bub.Prompt) []contentPart {
	parts := make([]contentPart, len(prompt))
	for i, p := range prompt {
		class, subtype, _ := strings.Cut(p.MIME, "/")
		switch {
		case !p.IsMedia():
			parts[i] = contentPart{Type: "text", Text: &prompt[i].Text}
		case class == "image":
			parts[i] = contentPart{Type: "image_url", Image: mediaLink{MediaURL(p)}}
		case class == "video":
			parts[i] = contentPart{Type: "video_url", Video: mediaLink{MediaURL(p)}}
		case class == "audio" && len(p.Data) > 0:
			parts[i] = contentPart{Type: "input_audio", Audio: audioData{p.Data, toAudioFormat(subtype)}}
		default:
			parts[i] = contentPart{Type: "file", File: fileData{p.Name, MediaURL(p)}}
		}
	}
	return parts
}

// fromParts skips parts of an unknown type.
func fromParts(parts []contentPart) bub.Prompt {
	prompt := make(bub.Prompt, 0, len(parts))
	for _, p := range parts {
		switch {
		case p.Text != nil:
			prompt = append(prompt, bub.Part{Text: *p.Text})
		case p.Image.URL != "":
			prompt = append(prompt, parseMediaURL(p.Image.URL, "image/*"))
		case p.Video.URL != "":
			prompt = append(prompt, parseMediaURL(p.Video.URL, "video/*"))
		case len(p.Audio.Data) > 0:
			prompt = append(prompt, bub.Part{MIME: "audio/" + toAudioSubtype(p.Audio.Format), Data: p.Audio.Data})
		case p.File.URL != "":
			media := parseMediaURL(p.File.URL, "application/octet-stream")
			media.Name = p.File.Name
			prompt = append(prompt, media)
		}
	}
	return prompt
}

// DecodeContent decodes the content of an OpenAI chat message: a string, a list of parts, or null. It fails if a
// part has an unknown type or no data.
func DecodeContent(value json.RawMessage) (bub.Prompt, error) {
	if text, isText := rawjson.DecodeString(value); isText || rawjson.IsNull(value) {
		return bub.Text(text), nil
	}
	var parts []contentPart
	if err := json.Unmarshal(value, &parts); err != nil {
		return nil, fmt.Errorf("expected a string or a list of parts: %w", err)
	}
	prompt := fromParts(parts)
	if len(prompt) < len(parts) {
		return nil, errors.New("unsupported part: expected text, image_url, video_url, input_audio, or file with file_data")
	}
	return prompt, nil
}

// MediaURL returns a data URL of p.Data, or p.URL if p has no data.
func MediaURL(p bub.Part) string {
	if len(p.Data) == 0 {
		return p.URL
	}
	return "data:" + p.MIME + ";base64," + base64.StdEncoding.EncodeToString(p.Data)
}

// parseMediaURL decodes a data URL. Any other URL has no media type, and gets defaultMIME.
func parseMediaURL(url, defaultMIME string) bub.Part {
	if rest, ok := strings.CutPrefix(url, "data:"); ok {
		declared, encoded, ok := strings.Cut(rest, ";base64,")
		if data, err := base64.StdEncoding.DecodeString(encoded); ok && err == nil {
			return bub.Part{MIME: cmp.Or(declared, defaultMIME), Data: data}
		}
	}
	return bub.Part{MIME: defaultMIME, URL: url}
}

// toAudioFormat is the inverse of [toAudioSubtype]. It ignores the parameters and an "x-" prefix of subtype.
func toAudioFormat(subtype string) string {
	subtype, _, _ = strings.Cut(subtype, ";")
	subtype = strings.TrimPrefix(strings.TrimSpace(subtype), "x-")
	return cmp.Or(map[string]string{"mpeg": "mp3", "mp4": "m4a"}[subtype], subtype)
}

// toAudioSubtype returns the MIME subtype of an input_audio format.
func toAudioSubtype(format string) string {
	return cmp.Or(map[string]string{"mp3": "mpeg", "m4a": "mp4"}[format], format)
}
