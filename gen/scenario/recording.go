package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// maxRecordingBytes limits the size of a recording.
const maxRecordingBytes = 64 << 20

// A recording holds the real model's exchanges for one case.
type recording struct {
	// model is the user's model setting, if it replaced the brand's.
	model string
	// byTurn is keyed by the index of the turn.
	byTurn map[int][]protocol.Exchange
}

// A recordingLine is one exchange in a file. It omits what its request shares with the previous line's.
type recordingLine struct {
	// Turn starts at 1.
	Turn      int    `json:"turn"`
	UserModel string `json:"user_model,omitempty"`
	// SamePrompt is true if the system prompt and the tools are omitted.
	SamePrompt bool `json:"same_prompt,omitempty"`
	// SameMessages is the number of leading messages that are omitted.
	SameMessages int `json:"same_messages,omitempty"`
	protocol.Exchange
}

// readRecording returns an empty recording if path does not exist.
func readRecording(path string) (recording, error) {
	r := recording{byTurn: map[int][]protocol.Exchange{}}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	defer file.Close()
	var previous protocol.Request
	for decoder, lineNumber := json.NewDecoder(io.LimitReader(file, maxRecordingBytes)), 1; ; lineNumber++ {
		var line recordingLine
		switch err := decoder.Decode(&line); {
		case errors.Is(err, io.EOF):
			return r, nil
		case err != nil:
			return r, fmt.Errorf("line %d is not valid JSON, or exceeds the limit of %d MiB: %w", lineNumber, maxRecordingBytes>>20, err)
		case line.Turn < 1 || line.SameMessages < 0 || line.SameMessages > len(previous.Messages):
			return r, fmt.Errorf("line %d has an invalid turn or same_messages", lineNumber)
		}
		if line.SamePrompt {
			line.Request.System, line.Request.Tools = previous.System, previous.Tools
		}
		line.Request.Messages = slices.Concat(previous.Messages[:line.SameMessages], line.Request.Messages)
		r.model, r.byTurn[line.Turn-1], previous = line.UserModel, append(r.byTurn[line.Turn-1], line.Exchange), line.Request
	}
}

// writeRecording saves the exchanges of the turns without a script to path. If there are none, it removes path.
func writeRecording(path string, turns []*turn, trace *protocol.Trace) (isWritten bool, _ error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	var previous protocol.Request
	for i, t := range trace.Turns {
		if turns[i].Script != nil {
			continue
		}
		for _, e := range t.Exchanges {
			line := recordingLine{Turn: i + 1, UserModel: trace.Model, SameMessages: countSharedMessages(previous.Messages, e.Request.Messages), Exchange: e}
			if line.SamePrompt = e.Request.System == previous.System && slices.Equal(e.Request.Tools, previous.Tools); line.SamePrompt {
				line.Request.System, line.Request.Tools = "", nil
			}
			line.Request.Messages, previous = e.Request.Messages[line.SameMessages:], e.Request
			if err := encoder.Encode(line); err != nil {
				return false, err
			}
		}
	}
	if text.Len() > maxRecordingBytes {
		return false, fmt.Errorf("the recording has %d bytes, which exceeds the limit of %d MiB", text.Len(), maxRecordingBytes>>20)
	}
	_, err := files.Set{path: text.Bytes()}.FilterChanged().Apply() // An empty buffer's content is nil.
	return text.Len() > 0, err
}

func countSharedMessages(a, b []protocol.Message) (count int) {
	for count < min(len(a), len(b)) && a[count].Role == b[count].Role && a[count].Text == b[count].Text && slices.Equal(a[count].Calls, b[count].Calls) {
		count++
	}
	return count
}
