package webhook

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/transcript"
)

func withLoadState() bubtest.Option {
	return bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependEach(&h.LoadState, name, func(ctx context.Context, in bub.TurnArgs) error { return LoadState(ctx, in.State) })
	})
}

// formatCompletionBody returns a request whose only message has content, with the further members in extra.
func formatCompletionBody(content, extra string) string {
	return fmt.Sprintf(`{"model":"acme","messages":[{"role":"user","content":%q}]%s}`, content, extra)
}

func (s *testServer) sendCompletion(token, body string) *http.Response {
	s.t.Helper()
	r, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/v1/chat/completions", strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

// postCompletion returns the response's status and body, without the fields that each completion starts with.
func (s *testServer) postCompletion(token, body string) string {
	s.t.Helper()
	response := s.sendCompletion(token, body)
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", regexp.MustCompile(`"id":"chatcmpl-\w+",.*?"model":"acme",`).ReplaceAllString(string(data), ""))
}

func TestCompletionResponses(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{}, withLoadState())
	withMessages := func(messages string) string { return `{"model":"acme","messages":[` + messages + `]}` }
	const userMessage = `{"role":"user","content":"hi"}`
	for _, c := range []struct{ body, status, expected string }{
		{`{`, "400", "request body is not JSON"},
		{`{"model":"acme","messages":"hi"}`, "400", `invalid type for \"messages\"`},
		{`{"messages":[]}`, "400", `\"model\" is missing`},
		{`{"model":"gpt","messages":[` + userMessage + `]}`, "404", `the only model is \"acme\"","type":"invalid_request_error","param":null,"code":"model_not_found"`},
		{withMessages(""), "400", "must end with a user message"},
		{withMessages(`{"role":"tool","content":"x"},` + userMessage), "400", "invalid messages[0].role"},
		{withMessages(`{"role":"user","content":1}`), "400", "invalid messages[0].content"},
		{withMessages(`{"role":"user","content":[{"type":"file","file":{"file_id":"1"}}]}`), "400", "unsupported part"},
		{withMessages(`{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,?"}}]}`), "400", "base64 data URL"},
		{formatCompletionBody(" ", ""), "400", "messages[0].content is empty"},
		{formatCompletionBody("hi", `,"n":2`), "400", `\"n\" must be 1`},
		{formatCompletionBody("hi", `,"tool_choice":"required"`), "400", "only its own tools"},
		{formatCompletionBody("hi", `,"response_format":{"type":"json_object"}`), "400", "response_format"},
		{formatCompletionBody(strings.Repeat("x", maxBodyBytes), ""), "413", `4 MiB","type":"invalid_request_error"`},
		{formatCompletionBody("fail", ""), "502", `{"error":{"message":"out of credit","type":"server_error"`},
		{formatCompletionBody("fail", `,"stream":true`), "200", `"finish_reason":null}]}` + "\n\n" + `data: {"error":{"message":"out of credit"`},
		{formatCompletionBody("hi", `,"temperature":0`), "200", `{"choices":[{"index":0,"message":{"role":"assistant","content":"hi false"},"finish_reason":"stop"}],"usage":`},
		{formatCompletionBody("hi", `,"stream":true`), "200", `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"hi false"},"finish_reason":null}]}` +
			"\n\n" + `data: {"choices":[{"index":0,"delta":{"content":""},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"},
	} {
		if got := s.postCompletion("sesame", c.body); !strings.HasPrefix(got, c.status) || !strings.Contains(got, c.expected) {
			t.Errorf("%.100s: got %q, expected status %s and %q", c.body, got, c.status, c.expected)
		}
	}
	if got := s.postCompletion("wrong", formatCompletionBody("hi", "")); !strings.HasPrefix(got, "401") || !strings.Contains(got, "invalid_api_key") {
		t.Errorf("got %q for a wrong token, expected status 401", got)
	}
}

func TestCompletionRunsNoCommaCommand(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{Operator: true}, withLoadState())
	const expected = `"content":",name,age true"`
	if got := s.postCompletion("sesame", formatCompletionBody(",name,age", "")); !strings.Contains(got, expected) {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestCallerMessagesAreTheWholeContext(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{}, withLoadState(), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "context", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			entries, _ := in.State.Tape.Context(ctx)
			messages, err := transcript.DecodeMessages(entries)
			text := ""
			for _, m := range messages {
				text += fmt.Sprintf("%s=%s|", m.Role, m.Content)
			}
			return bub.TextStream(fmt.Sprintf("%s%s %s", text, in.State.Message.Content, in.State.Message.Media[0].Data)), err
		})
	}))
	const body = `{"model":"acme","messages":[{"role":"system","content":"a"},{"role":"user","content":"b"},{"role":"assistant","content":"c"},
		{"role":"user","content":[{"type":"text","text":"d"},{"type":"image_url","image_url":{"url":"data:image/png;base64,UE5H"}}]}]}`
	const expected = `"content":"user=` + instructionsPrefix + `\na|user=b|assistant=c|d PNG"`
	for range 2 {
		if got := s.postCompletion("sesame", body); !strings.Contains(got, expected) {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestCompletionIsRefusedInStoredSession(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{}, withLoadState(), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.ResolveSession, "shared", func(context.Context, bub.MessageArgs) (bub.SessionID, error) { return "shared", nil })
	}))
	if got := s.postCompletion("sesame", formatCompletionBody("hi", "")); !strings.Contains(got, "stored session") || s.turns.Load() != 0 {
		t.Errorf("got %s after %d turns, expected an error and no turn", got, s.turns.Load())
	}
}

func TestDisconnectCancelsCompletion(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{}, withLoadState())
	response := s.sendCompletion("sesame", formatCompletionBody("wait", `,"stream":true`))
	if line, _ := bufio.NewReader(response.Body).ReadString('\n'); !strings.Contains(line, "first") {
		t.Errorf("got %q, expected the first chunk", line)
	}
	response.Body.Close()
	bubtest.WaitUntil(t, "the turn's cancellation", func() bool { return s.cancelled.Load() == 1 })
}
