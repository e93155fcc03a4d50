package stdiorpc

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"strings"
	"testing"
)

const validRequest = `{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n"

func TestInvalidMessageIsAnsweredAndSkipped(t *testing.T) {
	oversized := strings.Repeat("x", MaxMessageBytes)
	for name, test := range map[string]struct {
		line, expectedID string
		expectedCode     int
	}{
		"not JSON":             {`hello`, "null", codeParseError},
		"truncated":            {`{"jsonrpc":"2.0","id":7`, "null", codeParseError},
		"two values":           {`{} {}`, "null", codeParseError},
		"batch":                {`[{"jsonrpc":"2.0","id":7,"method":"ping"}]`, "null", codeInvalidRequest},
		"null":                 {`null`, "null", codeInvalidRequest},
		"no version":           {`{"id":7,"method":"ping"}`, "7", codeInvalidRequest},
		"no method":            {`{"jsonrpc":"2.0","id":"a"}`, `"a"`, codeInvalidRequest},
		"numeric method":       {`{"jsonrpc":"2.0","id":7,"method":1}`, "7", codeInvalidRequest},
		"object ID":            {`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "null", codeInvalidRequest},
		"validate fails":       {`{"jsonrpc":"2.0","id":7,"method":"rejected"}`, "7", codeInvalidRequest},
		"oversized, ID first":  {`{"jsonrpc":"2.0","id":7,"params":"` + oversized + `"}`, "7", codeInvalidRequest},
		"oversized, ID last":   {`{"params":"` + oversized + `","jsonrpc":"2.0","id":"a"}`, `"a"`, codeInvalidRequest},
		"oversized, nested ID": {`{"params":{"text":"` + oversized + `","id":7}}`, "null", codeInvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			var out bytes.Buffer
			forwarded, err := io.ReadAll(Open(t.Context(), strings.NewReader(test.line+"\n"+validRequest), &out, func(line []byte) error {
				if bytes.Contains(line, []byte("rejected")) {
					return errors.New("rejected")
				}
				return nil
			}))
			if err != nil || string(forwarded) != validRequest {
				t.Errorf("forwarded %.200q, %v; expected only the valid request", forwarded, err)
			}
			var response message
			if err := json.Unmarshal(out.Bytes(), &response); err != nil || string(response.ID) != test.expectedID || response.Error.Code != test.expectedCode {
				t.Errorf("response is %q; expected ID %s and code %d", &out, test.expectedID, test.expectedCode)
			}
		})
	}
}

func TestValidMessagesGetNoError(t *testing.T) {
	const start, end = `{"jsonrpc":"2.0","method":"m","params":"\ud83d`, "\"}\n"
	expected := start + strings.Repeat("x", MaxMessageBytes-len(start+end)) + end + `{"jsonrpc":"2.0","id":1,"result":null}` + "\n"
	skipped := "\r\n" + `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"m"}}` + "\n"
	var out bytes.Buffer
	forwarded, err := io.ReadAll(Open(t.Context(), strings.NewReader(skipped+strings.TrimSpace(expected)), &out, nil))
	if err != nil || string(forwarded) != expected || out.Len() > 0 {
		t.Errorf("forwarded %d of %d bytes, with error %v and response %q", len(forwarded), len(expected), err, &out)
	}
}

func TestCancellationOrFailedWriteEndsInput(t *testing.T) {
	in, inWriter := io.Pipe()
	defer inWriter.Close()
	outReader, out := io.Pipe()
	outReader.Close()
	ctx, cancel := context.WithCancel(t.Context())
	canceled, broken := Open(ctx, in, io.Discard, nil), Open(t.Context(), in, out, nil)
	cancel()
	if _, err := broken.Write([]byte(validRequest)); err == nil {
		t.Error("write to a closed pipe succeeded")
	}
	for _, c := range []*Conn{canceled, broken} {
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("Read returned %v, expected EOF", err)
		}
	}
}
