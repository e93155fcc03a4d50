package channel

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"net/textproto"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A Body is the content of a [Request]. It can be sent repeatedly.
type Body struct {
	// Type is the media type of Data.
	Type string
	Data []byte
}

// JSON returns v encoded as a JSON body. It panics if v cannot be marshaled.
func JSON(v any) Body {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return Body{"application/json", data}
}

// Form returns a multipart form body with the given text fields, and with file in the field fileField.
func Form(fields map[string]string, fileField string, file bub.Part) Body {
	// Writes to a bytes.Buffer cannot fail.
	var data bytes.Buffer
	form := multipart.NewWriter(&data)
	for name, value := range fields {
		_ = form.WriteField(name, value)
	}
	part, _ := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(fileField, FileName(file))},
		"Content-Type":        {"application/octet-stream"},
	})
	_, _ = part.Write(file.Data)
	_ = form.Close()
	return Body{form.FormDataContentType(), data.Bytes()}
}
