// Package attachment converts a file that a user attaches to a part of a message.
package attachment

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/mediatype"
)

// MaxBytes bounds the total size of a message's attachments.
const MaxBytes = 64 << 20

// ReadFile calls [Read] with the file at path.
func ReadFile(path, name string) (bub.Part, error) {
	file, err := os.Open(path)
	if err != nil {
		return bub.Part{}, err
	}
	defer file.Close()
	return Read(file, name)
}

// Read returns the content of source as a media part or, if it holds text, as a text part that includes name.
func Read(source io.Reader, name string) (bub.Part, error) {
	data, err := io.ReadAll(io.LimitReader(source, MaxBytes+1))
	switch mime := mediatype.Detect(data); {
	case err != nil:
		return bub.Part{}, err
	case len(data) > MaxBytes:
		return bub.Part{}, fmt.Errorf("the file exceeds the limit of %d MiB", MaxBytes>>20)
	case mime != "" && !strings.HasPrefix(mime, "application/"):
		return bub.Part{MIME: mime, Data: data, Name: filepath.Base(name)}, nil
	}
	if data = textfile.Decode(data); mediatype.IsBinary(data) {
		return bub.Part{}, errors.New("unsupported format; attach text, PNG, JPEG, GIF, WebP, WAV, MP3, Ogg or MP4")
	}
	return bub.Part{Text: fmt.Sprintf("<attachment name=%q>\n%s\n</attachment>", name, bytes.TrimSuffix(data, []byte("\n")))}, nil
}
