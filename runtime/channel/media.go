package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
)

// MaxMedia is the maximum total size of one inbound message's media, in bytes.
const MaxMedia = 10 << 20

// mediaTimeout limits the download of one message's media, which blocks later messages of the same chat.
const mediaTimeout = time.Minute

var errMediaTooLarge = fmt.Errorf("media exceeds the limit of %d MiB per message", MaxMedia>>20)

// An Attachment is a media file that has not been downloaded yet.
type Attachment struct {
	// Kind is a label for the media type, such as "photo".
	Kind string
	// Name, MIME and Size are optional metadata reported by the service.
	Name, MIME string
	Size       int64
	// Fetch downloads the file. It is retried after a [bub.ErrorTemporary].
	Fetch func(ctx context.Context) ([]byte, error)
}

// downloadAttachments downloads attachments into message.Media. It appends a label for each to message.Content,
// with the error if the download failed, so that the model can inform the sender.
func downloadAttachments(ctx context.Context, log *slog.Logger, message *bub.Envelope, attachments []Attachment) {
	ctx, cancel := context.WithTimeout(ctx, mediaTimeout)
	defer cancel()
	remainingBytes := int64(MaxMedia)
	for _, a := range attachments {
		label := strings.TrimSpace(a.Kind + " " + a.Name)
		if part, err := a.downloadPart(ctx, log, remainingBytes); err != nil {
			log.Warn("failed to download attachment", "chat", message.ChatID, "error", err)
			label += ", not loaded: " + err.Error()
		} else {
			remainingBytes -= int64(len(part.Data))
			message.Media = append(message.Media, part)
		}
		message.Content = strings.TrimSpace(message.Content + "\n[" + label + "]")
	}
}

// downloadPart downloads a, and types it by its content. Services declare a type by file extension, or that of a
// preview, and providers reject an image of another type than declared.
func (a Attachment) downloadPart(ctx context.Context, log *slog.Logger, remainingBytes int64) (bub.Part, error) {
	data, err := a.fetchWithRetry(ctx, log, remainingBytes)
	if err != nil {
		return bub.Part{}, err
	}
	detected, _, _ := strings.Cut(http.DetectContentType(data), ";")
	mediaType, _, _ := strings.Cut(cmp.Or(a.MIME, detected), ";")
	class, _, _ := strings.Cut(mediaType, "/")
	isBinaryMedia := slices.Contains([]string{"image", "audio", "video"}, class) && mediaType != "image/svg+xml"
	switch {
	case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}, detected):
		mediaType = detected
	case class == "text", !isBinaryMedia && strings.HasPrefix(detected, "text/"):
		if data = textfile.Decode(data); !utf8.Valid(data) {
			return bub.Part{}, errors.New("text is not valid UTF-8")
		}
		if class != "text" && mediaType != "application/json" {
			mediaType = "text/plain"
		}
	}
	return bub.Part{MIME: mediaType, Data: data, Name: a.Name}, nil
}

func (a Attachment) fetchWithRetry(ctx context.Context, log *slog.Logger, remainingBytes int64) (data []byte, err error) {
	if a.Size > remainingBytes {
		return nil, errMediaTooLarge
	}
	err = Retry(ctx, log, func() error {
		data, err = a.Fetch(ctx)
		return err
	})
	if err == nil && int64(len(data)) > remainingBytes {
		return nil, errMediaTooLarge
	}
	return data, err
}

// Outgoing returns the text to send for message and the files to upload. A media part that has only a URL is
// appended to the text as a line.
func Outgoing(message *bub.Envelope) (text string, files []bub.Part) {
	lines := []string{message.Content}
	for _, part := range message.Media {
		if len(part.Data) > 0 {
			files = append(files, part)
		} else {
			lines = append(lines, cmp.Or(part.URL, part.Text))
		}
	}
	return strings.Join(lines, "\n"), files
}

// FileName returns part.Name or, if that is empty, a name with an extension for part.MIME.
func FileName(part bub.Part) string {
	if part.Name != "" {
		return part.Name
	}
	extensions, _ := mime.ExtensionsByType(part.MIME)
	if len(extensions) == 0 {
		return "file"
	}
	return "file" + extensions[len(extensions)-1]
}
