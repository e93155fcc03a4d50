package provider_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
)

func newImage() bub.Part { return bub.Part{MIME: "image/png", Data: []byte("PNG")} }

// newImageStep returns a user message and a step with two results, the first of which has an image.
func newImageStep() []bub.Message {
	step := withToolResults(bub.Message{Role: bub.RoleAssistant, Calls: []bub.ToolCall{{ID: "abcdefgh1", Name: "fs_read"}, {ID: "abcdefgh2", Name: "bare"}}})
	step[1].Content = append(step[1].Content, newImage())
	return append([]bub.Message{newUserMessage("look")}, step...)
}

// startTextOnlyServer returns a server that responds to any request with media with rejection.
func startTextOnlyServer(t *testing.T, rejection modeltest.Reply) *modeltest.Server {
	server := modeltest.Start(t)
	server.SetReplyFunc(func(r modeltest.Request) modeltest.Reply {
		if slices.ContainsFunc(r.Messages, func(m modeltest.Message) bool { return m.Media != nil }) {
			return rejection
		}
		return modeltest.TextReply("ok")
	})
	return server
}

func TestToolResultImageReachesModel(t *testing.T) {
	forEachDialect(t, dialects, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, modeltest.TextReply("ok"))
		mustGenerate(t, d.newModel(t, server), newRequest(newImageStep()...))
		sent := server.LastRequest()
		carrier := sent.LastMessage()
		if d == responsesAPI || d == messagesAPI {
			carrier = sent.Messages[2]
		}
		if len(server.Requests()) != 1 || len(carrier.Media) != 1 || !strings.Contains(carrier.Text, "abcdefgh1") || !bytes.Contains(sent.Body, []byte(`UE5H"`)) {
			t.Errorf("sent %s", sent.Body)
		}
	})
}

func TestRejectedMediaDoesNotBlockSession(t *testing.T) {
	photo := bub.Message{Role: bub.RoleUser, Content: bub.Prompt{newImage()}}
	for _, c := range []struct {
		rejection modeltest.Reply
		recovery  bub.Recovery
	}{
		{modeltest.ErrorReply(http.StatusInternalServerError, "image input is not supported"), bub.RecoveryDrop},
		{modeltest.ErrorReply(http.StatusNotFound, "No endpoint of the model supports image input"), bub.RecoveryDrop},
		{modeltest.ErrorReply(http.StatusInternalServerError, "Internal error"), bub.RecoveryRetry},
		{modeltest.ErrorReply(http.StatusBadRequest, "unknown variant"), bub.RecoveryUnknown},
	} {
		forEachDialect(t, apis, func(t *testing.T, d dialect) {
			model := d.newModel(t, startTextOnlyServer(t, c.rejection))
			if _, err := model.Generate(t.Context(), newRequest(photo), nil); bub.RecoveryOf(err) != c.recovery {
				t.Errorf("got %v with recovery %s, expected %s", err, bub.RecoveryOf(err), c.recovery)
			}
			mustGenerate(t, model, newRequest(photo, newUserMessage("hello?")))
			mustGenerate(t, model, newRequest(newImageStep()...))
		})
	}
}

func TestUnsupportedAudioFormatIsNamedInText(t *testing.T) {
	voice := bub.Message{Role: bub.RoleUser, Content: bub.Prompt{{MIME: "audio/ogg; codecs=opus", Data: []byte("OGG")}}}
	for name, expected := range map[string]string{"openai": "omitted: unsupported media type audio/ogg", "openrouter": `"format":"ogg"`} {
		server := modeltest.Start(t, modeltest.TextReply("ok"))
		mustGenerate(t, dialect{provider: name}.newModel(t, server), newRequest(voice))
		if body := server.LastRequest().Body; !bytes.Contains(body, []byte(expected)) {
			t.Errorf("%s was sent %s, expected %s", name, body, expected)
		}
	}
}

func TestRolesAlternateWhereRequired(t *testing.T) {
	reply := bub.Message{Role: bub.RoleAssistant, Content: bub.Text("reply")}
	history := slices.Concat([]bub.Message{reply, newUserMessage("summary")}, newImageStep(),
		[]bub.Message{reply, reply, {Role: bub.RoleSystem, Content: bub.Text("note")}, newUserMessage("failed"), newUserMessage("again")})
	// gemma is not a known provider, so its first request is rejected.
	for name, expectedCount := range map[string]int{"mistral": 2, "gemma": 3} {
		server := modeltest.Start(t, modeltest.TextReply("one"), modeltest.TextReply("two"))
		model := dialect{provider: name}.newModel(t, server)
		for range 2 {
			mustGenerate(t, model, newRequest(history...))
		}
		if count, last := len(server.Requests()), server.LastRequest().LastMessage(); count != expectedCount || last.Text != "note\nfailed\nagain" {
			t.Errorf("%s: %d requests ending with %+v, expected %d", name, count, last, expectedCount)
		}
	}
}

func TestRejectedEffortIsReplacedAndRemembered(t *testing.T) {
	rejection := modeltest.ErrorReply(http.StatusBadRequest, "This value of reasoning_effort is not supported")
	ok := modeltest.TextReply("ok")
	server := modeltest.Start(t, rejection, rejection, ok, ok, ok)
	model, r := chatAPI.newModel(t, server), newRequest(newUserMessage("hi"))
	for _, r.ReasoningEffort = range []string{"none", "none", "high"} {
		mustGenerate(t, model, r)
	}
	var efforts []string
	for _, sent := range server.Requests() {
		efforts = append(efforts, decodeJSON[struct {
			Effort string `json:"reasoning_effort"`
		}](t, sent.Body).Effort)
	}
	if got, expected := fmt.Sprintf("%q", efforts), `["none" "low" "" "" "high"]`; got != expected {
		t.Errorf("sent %s, expected %s", got, expected)
	}
}

func TestOpenRouterCacheBreakpoints(t *testing.T) {
	step := withToolResults(bub.Message{Role: bub.RoleAssistant, Calls: []bub.ToolCall{{ID: "a", Name: "bare"}, {ID: "b", Name: "bare"}}})
	history := append([]bub.Message{newUserMessage("old"), {Role: bub.RoleAssistant, Content: bub.Text("reply")}, newUserMessage("new")}, step...)
	for name, expected := range map[string][]string{"anthropic/claude-sonnet-5": {"Be brief.", "new", "for b"}, "openai/gpt-5": nil} {
		server := modeltest.Start(t, modeltest.TextReply("ok"))
		mustGenerate(t, dialect{provider: "openrouter", model: name}.newModel(t, server), newRequest(history...))
		var marked []string
		for _, rest := range strings.Split(string(server.LastRequest().Body), `"cache_control":{"type":"ephemeral"},"text":"`)[1:] {
			text, _, _ := strings.Cut(rest, `"`)
			marked = append(marked, text)
		}
		if !slices.Equal(marked, expected) {
			t.Errorf("%s: marked %q, expected %q", name, marked, expected)
		}
	}
}
