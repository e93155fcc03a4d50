package provider_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
)

func TestConcurrentStreamsBoundMemoryAndReuseConnections(t *testing.T) {
	const streamCount = 1000
	server := modeltest.Start(t)
	model := chatAPI.newModel(t, server)
	for range 2 {
		release := make(chan struct{})
		server.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "hi", Hold: release} })
		var open, done sync.WaitGroup
		open.Add(streamCount)
		for range streamCount {
			done.Go(func() {
				opened := sync.OnceFunc(open.Done)
				defer opened()
				if _, err := model.Generate(t.Context(), newRequest(newUserMessage("hi")), func(bub.Event) { opened() }); err != nil {
					t.Error(err)
				}
			})
		}
		open.Wait()
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		close(release)
		done.Wait()
		used := (m.HeapInuse + m.StackInuse) >> 20
		if t.Logf("%d MiB, including the server", used); used > 150 {
			t.Error("memory use exceeds 150 MiB")
		}
	}
	// On a loaded machine, a few streams may exceed the drain timeout.
	if n := server.ConnectionCount(); n > streamCount*3/2 {
		t.Errorf("two rounds of %d streams opened %d connections", streamCount, n)
	}
}

// BenchmarkChunks decodes a reply of 100,000 chunks, and compares a minimal loop that decodes only their text.
func BenchmarkChunks(b *testing.B) {
	const chunk = `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"m-1",` +
		`"choices":[{"index":0,"delta":{"content":"word "},"finish_reason":null}]}` + "\n\n"
	reply := modeltest.Reply{Raw: strings.Repeat(chunk, 100_000) + `data: {"choices":[{"finish_reason":"stop"}]}` + "\n\n"}
	server := modeltest.Start(b)
	server.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return reply })

	b.Run("plugin", func(b *testing.B) {
		model := chatAPI.newModel(b, server)
		for b.Loop() {
			mustGenerate(b, model, newRequest(newUserMessage("hi")))
		}
	})
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			response, err := http.Post(server.URL+"/chat/completions", "application/json",
				strings.NewReader(`{"model":"m-1","stream":true,"messages":[{"role":"user","content":"hi"}]}`))
			if err != nil {
				b.Fatal(err)
			}
			var text strings.Builder
			for lines := bufio.NewScanner(response.Body); lines.Scan(); {
				var c struct {
					Choices []struct{ Delta struct{ Content string } }
				}
				if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && json.Unmarshal(data, &c) == nil {
					text.WriteString(c.Choices[0].Delta.Content)
				}
			}
			if response.Body.Close(); text.Len() != 500_000 {
				b.Fatalf("read %d bytes", text.Len())
			}
		}
	})
}

// BenchmarkLongContext sends 1,000 messages, either short texts or tool calls with 1 kB results, and reads an error response.
func BenchmarkLongContext(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	text := bub.Text(strings.Repeat("word ", 12))
	call := bub.ToolCall{ID: "call_", Name: "fs_read", Arguments: []byte(`{"path":"main.go"}`)}
	code := bub.Text(strings.Repeat("\tif err != nil { return \"a\" }\n", 32))
	var texts, calls []bub.Message
	for i := range 500 {
		texts = append(texts, bub.Message{Role: bub.RoleUser, Content: text}, bub.Message{Role: bub.RoleAssistant, Content: text})
		call.ID = "call_" + strconv.Itoa(i)
		calls = append(calls, bub.Message{Role: bub.RoleAssistant, Calls: []bub.ToolCall{call}}, bub.Message{Role: bub.RoleTool, CallID: call.ID, Content: code})
	}
	for _, d := range apis {
		for name, messages := range map[string][]bub.Message{"texts": texts, "calls": calls} {
			b.Run(d.String()+"/"+name, func(b *testing.B) {
				model := d.newModelWithBaseURL(b, server.URL)
				for b.Loop() {
					if _, err := model.Generate(b.Context(), newRequest(messages...), nil); bub.KindOf(err) != bub.ErrorConfig {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
