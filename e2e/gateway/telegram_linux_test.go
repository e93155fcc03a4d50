package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

type object = map[string]any

// A fakeTelegram implements enough of the Bot API to record acknowledgements and deliveries. Each replica has its
// name in its base URL.
type fakeTelegram struct {
	*httptest.Server

	mu      sync.Mutex
	updates []object
	// acknowledged is the number of updates that getUpdates no longer returns.
	acknowledged int
	// poller is the replica that last called getUpdates.
	poller    string
	delivered map[delivery]int
}

type delivery struct{ chat, text string }

const telegramUser = 1

func startFakeTelegram(t *testing.T) *fakeTelegram {
	f := &fakeTelegram{delivered: map[delivery]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{replica}/{bot}/{method}", f.handleRequest)
	f.Server = httptest.NewServer(mux)
	t.Cleanup(f.Close)
	return f
}

// addUserMessage adds a message from the allow-listed user to chat, and returns its ID.
func (f *fakeTelegram) addUserMessage(chat int, text string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := len(f.updates)
	f.updates = append(f.updates, object{"update_id": id, "message": object{
		"message_id": id, "text": text, "from": object{"id": telegramUser}, "chat": object{"id": chat, "type": "private"},
	}})
	return fmt.Sprint(id)
}

func (f *fakeTelegram) getDeliveredTexts(chat int) (texts []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for d := range f.delivered {
		if d.chat == fmt.Sprint(chat) {
			texts = append(texts, d.text)
		}
	}
	return texts
}

func (f *fakeTelegram) getState() (poller string, unacknowledged int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.poller, len(f.updates) - f.acknowledged
}

func (f *fakeTelegram) handleRequest(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Offset int
		Chat   json.Number `json:"chat_id"`
		Text   string
	}
	if json.NewDecoder(r.Body).Decode(&in) != nil {
		return // The caller was killed.
	}
	var result any = object{"id": 99, "username": "team_bot"}
	if r.PathValue("method") == "getUpdates" {
		time.Sleep(20 * time.Millisecond)
	}
	f.mu.Lock()
	switch r.PathValue("method") {
	case "getUpdates":
		f.poller, f.acknowledged = r.PathValue("replica"), max(f.acknowledged, in.Offset)
		result = slices.Clone(f.updates[f.acknowledged:min(f.acknowledged+100, len(f.updates))])
	case "sendMessage":
		f.delivered[delivery{in.Chat.String(), in.Text}]++
	}
	f.mu.Unlock()
	_ = json.NewEncoder(w).Encode(object{"ok": true, "result": result}) // The client may have disconnected.
}
