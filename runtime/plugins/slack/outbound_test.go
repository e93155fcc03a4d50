package slack

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
)

func TestAnswerIsSplitAndMentionsNobody(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil)
	content := "**hi** <!channel> <@U1>\n\n" + strings.Repeat("word ", 1000)
	assertEqual(t, s.newBot().Send(t.Context(), &bub.Envelope{ChatID: "C1:1.0", Content: content}), nil)
	writes, wordCount := s.awaitWrites(2), 0
	for _, write := range writes {
		assertEqual(t, fmt.Sprintln(write.Get("channel"), write.Get("thread_ts"), write.Get("unfurl_links"), write.Get("unfurl_media")), "C1 1.0 false false\n")
		wordCount += strings.Count(write.Get("blocks"), "word")
	}
	assertEqual(t, wordCount, 1000)
	assertContains(t, writes[0].Get("blocks"), `"markdown"`, "**hi**", "\u200b!channel", "\u200b@U1")
	assertContains(t, writes[0].Get("text"), "&lt;!channel&gt; &lt;@U1&gt;")
}

func TestSendRecoversFromRateLimitAndRejectedMarkdown(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int32
	s := startServer(t, map[string]func(http.ResponseWriter, *http.Request) bool{"/" + methodPost: func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case requestCount.Add(1) == 1:
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case strings.Contains(r.FormValue("blocks"), `"markdown"`):
			fmt.Fprint(w, `{"ok": false, "error": "invalid_blocks"}`)
		default:
			return false
		}
		return true
	}})
	assertEqual(t, s.newBot().Send(t.Context(), &bub.Envelope{ChatID: "C1", Content: "hello"}), nil)
	assertEqual(t, requestCount.Load(), 3)
	assertContains(t, s.awaitWrites(1)[0].Get("blocks"), "rich_text", "hello")
}

func TestAnswerIsPostedIfPreviewWasDeleted(t *testing.T) {
	t.Parallel()
	s := startServer(t, map[string]func(http.ResponseWriter, *http.Request) bool{"/" + methodUpdate: func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, `{"ok": false, "error": "message_not_found"}`)
		return true
	}})
	b, inbound := s.newBot(), &bub.Envelope{ID: "1.0", ChatID: "C1:1.0"}
	assertEqual(t, b.Stream(t.Context(), inbound, bub.Event{Kind: bub.EventText, Text: "hel"}), nil)
	assertEqual(t, b.Send(t.Context(), inbound.Reply("hello")), nil)
	writes := s.awaitWrites(2)
	assertEqual(t, writes[0].Get("text")+" "+writes[1].Get("text"), "hel hello")
}
