package provider_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
)

// FuzzStreams checks that any stream yields either a one-line error, or a message that equals the emitted text and
// that a strict provider accepts in the next request. Run it with -fuzzminimizetime=0: coverage over HTTP varies
// too much to minimise.
func FuzzStreams(f *testing.F) {
	var stream atomic.Pointer[string]
	fuzzed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Should-Retry", "false")
		if body := stream.Swap(nil); body != nil {
			fmt.Fprint(w, *body)
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer fuzzed.Close()
	strict := modeltest.Start(f)
	strict.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return newToolStepReply() })

	var models []bub.Model
	for i, d := range dialects {
		models = append(models, d.newModelWithBaseURL(f, fuzzed.URL))
		mustGenerate(f, d.newModel(f, strict), newRequest(newUserMessage("hi")))
		f.Add(uint8(i), replayLastRequest(f, strict))
	}
	next := dialect{provider: "mistral"}.newModel(f, strict)

	f.Fuzz(func(t *testing.T, modelIndex uint8, body string) {
		model := models[int(modelIndex)%len(models)]
		stream.Store(&body)
		var emitted strings.Builder
		result, err := model.Generate(t.Context(), newRequest(newUserMessage("hi")), func(e bub.Event) {
			if e.Kind == bub.EventText {
				emitted.WriteString(e.Text)
			}
		})
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Errorf("the failure is not one line: %q", err)
			}
			return
		}
		if text := result.Message.Content.String(); text != emitted.String() {
			t.Errorf("the message text is %q, but %q was emitted", text, emitted.String())
		}
		r := newRequest(append(withToolResults(result.Message), newUserMessage("go on"))...)
		if _, err := model.Generate(t.Context(), r, nil); !strings.Contains(fmt.Sprint(err), "HTTP 400") {
			t.Errorf("the message could not be sent in the next request: %v", err)
		}
		r.Messages[0].Opaque = nil
		mustGenerate(t, next, r)
	})
}

// replayLastRequest resends the last request that server received, and returns the response body.
func replayLastRequest(t testing.TB, server *modeltest.Server) string {
	last := server.LastRequest()
	r, err := http.NewRequest(http.MethodPost, strings.TrimSuffix(server.URL, "/openai/v1")+last.Path, bytes.NewReader(last.Body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header = last.Header
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
