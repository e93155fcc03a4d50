package gateway

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Each message contains a marker such as "mark-17". The model repeats it in its tool calls and its reply, so every
// tape entry identifies the turn that wrote it.
var markerPattern = regexp.MustCompile(`mark-\d+`)

func findMarkers(text string) []string { return markerPattern.FindAllString(text, -1) }

// parseLastUserMessage returns the markers in r's last user message, and the number of assistant messages after
// it.
func parseLastUserMessage(r modeltest.Request) (markers string, steps int) {
	for _, m := range slices.Backward(r.Messages) {
		switch m.Role {
		case "user":
			return strings.Join(findMarkers(m.Text), " "), steps
		case "assistant":
			steps++
		}
	}
	return "", steps
}

// buildToolLoopReply returns two tool calls until the turn has completed steps steps, and then the final text.
func buildToolLoopReply(r modeltest.Request, steps int) modeltest.Reply {
	markers, completedSteps := parseLastUserMessage(r)
	if completedSteps >= steps {
		return modeltest.TextReply("done " + markers)
	}
	return modeltest.Reply{Calls: []modeltest.Call{
		{Name: "fs_write", Arguments: `{"path": "note.txt", "content": "` + markers + `"}`},
		{Name: "tape_info", Arguments: `{}`},
	}}
}

// verifyTurns maps the marker of each user message in tapes to whether it has a reply. It checks that no marker
// has two turns, and that turns do not interleave.
func verifyTurns(t *testing.T, tapes map[string][]tape.Entry) (answered map[string]bool) {
	t.Helper()
	answered = map[string]bool{}
	for name, entries := range tapes {
		var current []string
		for _, e := range entries {
			var message struct{ Role string }
			assertNoError(t, json.Unmarshal(e.Payload, &message))
			markers := findMarkers(string(e.Payload))
			if message.Role == "user" {
				current = markers
			}
			for _, marker := range markers {
				_, seen := answered[marker]
				switch {
				case e.Kind == tape.KindEvent:
				case message.Role == "user" && seen:
					t.Errorf("%s had two turns", marker)
				case !slices.Contains(current, marker):
					t.Errorf("on %s, entry %d of %s is inside the turn of %s", name, e.ID, marker, current)
				default:
					answered[marker] = message.Role == "assistant"
				}
			}
		}
	}
	return answered
}
