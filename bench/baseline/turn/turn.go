// Package turn implements a minimal turn: one model request and one synced append.
package turn

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Run posts the pre-encoded request to base, passes each chunk of the streamed reply to emit,
// and appends the complete reply to the file tape.
func Run(client *http.Client, base string, request []byte, tape string, emit func(string)) (string, error) {
	response, err := client.Post(base+"/chat/completions", "application/json", bytes.NewReader(request))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()

	var reply strings.Builder
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var chunk struct {
			Choices [1]struct{ Delta struct{ Content string } }
		}
		if err := json.Unmarshal(data, &chunk); err != nil {
			return "", err
		}
		reply.WriteString(chunk.Choices[0].Delta.Content)
		emit(chunk.Choices[0].Delta.Content)
	}

	return reply.String(), errors.Join(lines.Err(), appendAndSync(tape, reply.String()))
}

// appendAndSync appends reply to path and syncs it. Like the agent, it also syncs the
// directory of a new file.
func appendAndSync(path, reply string) error {
	_, statErr := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(reply), file.Sync(), file.Close()); err != nil || statErr == nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
