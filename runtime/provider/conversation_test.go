package provider_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func newToolStepReply() modeltest.Reply {
	return modeltest.Reply{Reasoning: "Two files, then.", Text: "Reading 两个 files.", Calls: []modeltest.Call{
		{Name: "fs_read", Arguments: `{"z": "a b.txt"}`}, {Name: "bare"}, {Name: "fs_read", Arguments: `{"z": "cut`},
	}}
}

// roundTripThroughTape encodes m as a tape entry, and decodes it again.
func roundTripThroughTape(t *testing.T, m bub.Message) bub.Message {
	messages, err := transcript.DecodeMessages([]tape.Entry{transcript.NewMessageEntry(m)})
	if err != nil {
		t.Fatal(err)
	}
	return messages[0]
}

func TestToolStepRoundTrip(t *testing.T) {
	forEachDialect(t, dialects, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, newToolStepReply(), modeltest.Reply{Text: "Done, but", Truncated: true})
		server.RequireKey(key)
		model, r := d.newModel(t, server), newRequest(newUserMessage("read"))
		emitted := map[bub.EventKind][]string{}
		result, err := model.Generate(t.Context(), r, func(e bub.Event) { emitted[e.Kind] = append(emitted[e.Kind], e.Text) })
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%q %q %s %s %v", emitted[bub.EventReasoning], emitted[bub.EventText],
			result.Message.Content.String(), formatCalls(result.Message.Calls), result.Truncated)
		expected := `["Two " "files, " "then."] ["Reading " "两个 " "files."] Reading 两个 files. ` +
			`call_001 fs_read {"z": "a b.txt"}; call_002 bare {}; call_003 fs_read {"z": "cut false`
		if got != expected {
			t.Errorf("got      %s\nexpected %s", got, expected)
		}
		expectedUsage := bub.Usage{InputTokens: modeltest.InputTokens, CachedTokens: modeltest.CachedTokens, OutputTokens: modeltest.OutputTokens}
		if d == messagesAPI || d.provider == "openrouter" {
			expectedUsage.CacheWriteTokens = modeltest.CacheWriteTokens
		}
		if result.Usage != expectedUsage {
			t.Errorf("usage is %+v, expected %+v", result.Usage, expectedUsage)
		}

		r.Messages = append(r.Messages, withToolResults(roundTripThroughTape(t, result.Message))...)
		if result = mustGenerate(t, model, r); !result.Truncated {
			t.Error("the answer is not marked as truncated")
		}
		sent := server.LastRequest()
		if len(server.Requests()) != 2 || server.ConnectionCount() != 1 {
			t.Errorf("%d requests on %d connections, expected 2 on 1", len(server.Requests()), server.ConnectionCount())
		}
		if m := sent.Messages[1]; sent.System != "Be brief." || m.Text != "Reading 两个 files." || m.Calls[2].Arguments != "{}" {
			t.Errorf("sent the system prompt %q and %+v", sent.System, m)
		}
		if d.provider != "gemini" && !bytes.Contains(sent.Body, []byte(schema)) || sent.Header.Get("User-Agent") != "acme" {
			t.Errorf("the schema was changed, or the user agent is %q: %s", sent.Header.Get("User-Agent"), sent.Body)
		}
	})
}

func TestOpaqueDataIsNotSentToOtherProviders(t *testing.T) {
	forEachDialect(t, dialects, func(t *testing.T, from dialect) {
		first := mustGenerate(t, from.newModel(t, modeltest.Start(t, newToolStepReply())), newRequest(newUserMessage("read"))).Message
		for _, to := range slices.DeleteFunc(slices.Clone(dialects), func(d dialect) bool { return d == from }) {
			server := modeltest.Start(t, modeltest.TextReply("ok"))
			mustGenerate(t, to.newModel(t, server), newRequest(slices.Concat([]bub.Message{newUserMessage("read")}, withToolResults(first), []bub.Message{newUserMessage("and?")})...))
			if body := string(server.Requests()[0].Body); strings.Contains(body, "Two files") || strings.Contains(body, `:"sig`) {
				t.Errorf("%s was sent %s", to, body)
			}
		}
	})
}

// The fixture holds version 1 of the opaque data, which every later release must still send back.
func TestStoredOpaqueDataIsSentBack(t *testing.T) {
	data, err := os.ReadFile("testdata/opaque-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	var stored map[string]*bub.Opaque
	if err := json.Unmarshal(data, &stored); err != nil {
		t.Fatal(err)
	}
	forEachDialect(t, []dialect{{provider: "gemini"}, {provider: "deepseek"}, {provider: "openrouter"}, responsesAPI, messagesAPI}, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, newToolStepReply(), modeltest.TextReply("ok"))
		model := d.newModel(t, server)
		m := mustGenerate(t, model, newRequest(newUserMessage("read"))).Message
		m.Opaque = stored[d.String()]
		mustGenerate(t, model, newRequest(append([]bub.Message{newUserMessage("read")}, withToolResults(m)...)...))
		if sent := server.Requests()[1]; sent.RejectionReason != "" || bytes.Contains(sent.Body, []byte("skip_thought")) {
			t.Errorf("rejected (%s), or sent without its signature: %s", sent.RejectionReason, sent.Body)
		}
	})
}

// For any history, a strict provider accepts the request, each result matches a call, and the messages of earlier
// requests are unchanged.
func TestAnyHistoryIsAcceptedWithStablePrefix(t *testing.T) {
	forEachDialect(t, dialects, func(t *testing.T, d dialect) {
		server := modeltest.Start(t)
		server.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return modeltest.TextReply("ok") })
		model := d.newModel(t, server)
		text := rapid.SampledFrom([]string{"", " \n", "plain", "\xff<&>\u2028"})
		call := rapid.Custom(func(rt *rapid.T) bub.ToolCall {
			return bub.ToolCall{
				ID:        rapid.SampledFrom([]string{"", "call_0", "functions.f:0", "abcDEF123", strings.Repeat("x", 80)}).Draw(rt, "id"),
				Name:      rapid.SampledFrom([]string{"", "fs.read", "读", strings.Repeat("n", 70), "bare"}).Draw(rt, "name"),
				Arguments: json.RawMessage(rapid.SampledFrom([]string{"", "null", "[]", `{"a":`, "{\"a\":\"\xff\"}", ` {"a": 1}`}).Draw(rt, "arguments")),
			}
		})
		rapid.Check(t, func(rt *rapid.T) {
			r := newRequest(newUserMessage(text.Draw(rt, "first")))
			var before []modeltest.Message
			for range 3 {
				m := bub.Message{Role: bub.RoleAssistant, Content: bub.Text(text.Draw(rt, "assistant text")), Calls: rapid.SliceOfN(call, 0, 3).Draw(rt, "calls")}
				r.Messages = append(r.Messages, withToolResults(m)...)
				if len(m.Calls) == 0 || rapid.Bool().Draw(rt, "steered") {
					r.Messages = append(r.Messages, newUserMessage(text.Draw(rt, "user text")))
				}
				if _, err := model.Generate(t.Context(), r, nil); err != nil {
					rt.Fatal(err)
				}
				now := server.LastRequest().Messages
				// For Anthropic and Mistral, the last message may be merged with the next message of the same role.
				if n := max(0, len(before)-1); fmt.Sprint(now[:n]) != fmt.Sprint(before[:n]) {
					rt.Fatalf("the prefix changed from %v to %v", before, now)
				}
				before = now
			}
		})
	})
}

func TestRejectedReasoningIsDroppedOnce(t *testing.T) {
	forEachDialect(t, []dialect{responsesAPI, messagesAPI}, func(t *testing.T, d dialect) {
		server := modeltest.Start(t, modeltest.Reply{Reasoning: "old thought", Text: "one"},
			modeltest.ErrorReply(http.StatusBadRequest, "Invalid `signature` in `thinking` block"),
			modeltest.Reply{Reasoning: "new thought", Text: "two"}, modeltest.TextReply("three"))
		model, r := d.newModel(t, server), newRequest()
		for range 3 {
			r.Messages = append(r.Messages, newUserMessage("go on"))
			r.Messages = append(r.Messages, roundTripThroughTape(t, mustGenerate(t, model, r).Message))
		}
		var got []string
		for _, sent := range server.Requests() {
			got = append(got, fmt.Sprint(bytes.Contains(sent.Body, []byte("old thought")), bytes.Contains(sent.Body, []byte("new thought"))))
		}
		if expected := []string{"false false", "true false", "false false", "false true"}; !slices.Equal(got, expected) {
			t.Errorf("old and new reasoning were sent as %q, expected %q", got, expected)
		}
	})
}

func TestMediaEncodingAndFallback(t *testing.T) {
	media := bub.Message{Role: bub.RoleUser, Content: bub.Prompt{
		{Text: "see"}, {MIME: "image/png", Data: []byte("PNG")}, {MIME: "image/jpeg", URL: "https://example.com/a.jpg"},
		{MIME: "application/pdf", Data: []byte("PDF")}, {MIME: "audio/mpeg", Data: []byte("MP3")},
		{MIME: "text/csv", Name: "a.csv", Data: []byte("1,2")}, {MIME: "application/zip", Name: "a.zip", Data: []byte("PK")},
	}}
	forEachDialect(t, apis, func(t *testing.T, d dialect) {
		noImageSupport := modeltest.ErrorReply(http.StatusBadRequest, "This model does not support image input")
		server := modeltest.Start(t, noImageSupport, noImageSupport, modeltest.TextReply("ok"))
		model := d.newModel(t, server)

		_, err := model.Generate(t.Context(), newRequest(media), nil)
		assertFailure(t, err, bub.ErrorProvider, "image input")
		sent := server.LastRequest()
		expected := map[dialect]string{
			chatAPI: "image_url image_url file input_audio", responsesAPI: "input_image input_image input_file", messagesAPI: "image image document",
		}[d]
		if m := sent.LastMessage(); strings.Join(m.Media, " ") != expected || !strings.Contains(m.Text, "1,2") || !strings.Contains(m.Text, "a.zip") ||
			!bytes.Contains(sent.Body, []byte(`UE5H"`)) || !bytes.Contains(sent.Body, []byte("https://example.com/a.jpg")) {
			t.Errorf("sent %s", sent.Body)
		}

		mustGenerate(t, model, newRequest(media, bub.Message{Role: bub.RoleAssistant, Content: bub.Text("Nice.")}, newUserMessage("and now?")))
		if m := server.LastRequest().Messages[0]; m.Media != nil || !strings.Contains(m.Text, "image/png") || media.Content[1].Data == nil {
			t.Errorf("the earlier message was sent as %+v, and is now %+v", m, media)
		}
	})
}

func TestExtraFields(t *testing.T) {
	server := modeltest.Start(t, modeltest.TextReply("ok"))
	r := &bub.LLMRequest{Messages: []bub.Message{newUserMessage("hi")}, MaxTokens: 9, Extra: map[string]any{
		"temperature": 0.5, "model": "other", "max_tokens": 1, "stream_options": nil, "reasoning_effort": "low",
		"extra_body": map[string]any{"top_k": 3, "stream": false},
	}}
	mustGenerate(t, chatAPI.newModel(t, server), r)
	expected := `{"max_completion_tokens":9,"messages":[{"role":"user","content":"hi"}],"model":"m-1","reasoning_effort":"low","stream":true,"temperature":0.5,"top_k":3}`
	if got := strings.TrimSpace(string(server.LastRequest().Body)); got != expected || len(r.Extra) != 6 {
		t.Errorf("got  %s\nwant %s\nand the request has %v", got, expected, r.Extra)
	}
}
