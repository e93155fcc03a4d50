package provider_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A conversationGenerator generates random conversations of numbered texts that contain JSON metacharacters.
type conversationGenerator struct {
	*rand.Rand
	expectedTexts []string
}

func (g *conversationGenerator) generateText() string {
	pieces := []string{`"`, `\`, `"},`, `,`, `]`, "\n", "\x00", "\u2028", "<&>", "é😀", `\u0041`, "\xff", " "}
	text := fmt.Appendf(nil, "#%d#", len(g.expectedTexts))
	for range g.IntN(5) {
		text = append(text, pieces[g.IntN(len(pieces))]+"."[:g.IntN(2)]...)
	}
	g.expectedTexts = append(g.expectedTexts, string([]rune(string(text))))
	return string(text)
}

func (g *conversationGenerator) generateConversation() (messages []bub.Message) {
	media := []bub.Part{
		{MIME: "image/png", Data: []byte("png")}, {MIME: "image/gif", URL: `https://example.com/"a"`}, {MIME: "audio/mpeg", Data: []byte("mp3")},
		{MIME: "application/pdf", Name: `"a".pdf`, Data: []byte("pdf")}, {MIME: "application/pdf", URL: "https://example.com/a"}, {Text: " "},
	}
	for range g.IntN(7) {
		switch role := []bub.Role{bub.RoleUser, bub.RoleAssistant, bub.RoleAssistant, bub.RoleSystem}[g.IntN(4)]; {
		case g.IntN(6) == 0:
			messages = append(messages, bub.Message{Role: role})
		case role != bub.RoleAssistant:
			messages = append(messages, bub.Message{Role: role, Content: append(bub.Text(g.generateText()), media[g.IntN(len(media)):][:g.IntN(2)]...)})
		default:
			m := bub.Message{Role: role}
			if g.IntN(3) > 0 {
				m.Content = bub.Text(g.generateText())
			}
			for range g.IntN(3) {
				m.Calls = append(m.Calls, bub.ToolCall{
					ID: []string{"", "a", `"`}[g.IntN(3)], Name: []string{"", "fs.read"}[g.IntN(2)],
					Arguments: []byte([]string{"", `{"a": "},"} `, "{", "{\"\xff\":1}"}[g.IntN(4)]),
				})
			}
			messages = append(messages, m)
			for _, call := range m.Calls {
				messages = append(messages, bub.Message{Role: bub.RoleTool, CallID: call.ID, ToolName: call.Name, Content: bub.Text(g.generateText())})
			}
		}
	}
	return append(messages, newUserMessage(g.generateText()))
}

// extractStrings returns the strings in the JSON text in order, one per line.
func extractStrings(text []byte) string {
	var all strings.Builder
	for dec := json.NewDecoder(strings.NewReader(string(text))); ; {
		token, err := dec.Token()
		if err != nil {
			return all.String()
		}
		if s, ok := token.(string); ok {
			all.WriteString(s + "\n")
		}
	}
}

func TestRandomConversationEncodesAsJSONWithTextsPreserved(t *testing.T) {
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
		w.WriteHeader(http.StatusNotFound)
	}))
	defer server.Close()
	forEachDialect(t, dialects, func(t *testing.T, d dialect) {
		model := d.newModelWithBaseURL(t, server.URL)
		for seed := range uint64(200) {
			g := &conversationGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
			r := newRequest(g.generateConversation()...)
			before := fmt.Sprint(r.Messages)
			if _, err := model.Generate(t.Context(), r, nil); !strings.Contains(fmt.Sprint(err), "404") {
				t.Fatalf("seed %d: %v", seed, err)
			}
			body := <-bodies
			if !json.Valid(body) || !utf8.Valid(body) || fmt.Sprint(r.Messages) != before {
				t.Fatalf("seed %d: the messages were modified, or the body is not valid UTF-8 JSON: %s", seed, body)
			}
			rest, found := extractStrings(body), false
			for _, text := range g.expectedTexts {
				if _, rest, found = strings.Cut(rest, text); !found {
					t.Fatalf("seed %d: %q is missing or out of order in %s", seed, text, body)
				}
			}
		}
	})
}

func TestNonObjectSchemaErrorNamesTool(t *testing.T) {
	forEachDialect(t, apis, func(t *testing.T, d dialect) {
		server := httptest.NewServer(http.NotFoundHandler())
		defer server.Close()
		r := newRequest(newUserMessage("hi"))
		r.Tools[0].Schema = []byte(`{}}],"model":"other"`)
		_, err := d.newModelWithBaseURL(t, server.URL).Generate(t.Context(), r, nil)
		assertFailure(t, err, bub.ErrorConfig, "schema of tool fs_read")
	})
}
