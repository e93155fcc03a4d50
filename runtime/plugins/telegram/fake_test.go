package telegram

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"
)

const (
	token = "99:MARKER-of-the-token"
	botID = 99
)

type object = map[string]any

// A sentRequest is a request that displays something in a chat.
type sentRequest struct {
	Method string
	Chat   int64 `json:"chat_id"`
	Thread int64 `json:"message_thread_id"`
	Draft  int64 `json:"draft_id"`
	Reply  struct {
		Message int64 `json:"message_id"`
	} `json:"reply_parameters"`
	formattedText
}

// A fakeServer implements the Bot API, and checks that clients respect the documented limits.
type fakeServer struct {
	*httptest.Server
	t *testing.T

	mu           sync.Mutex
	pending      []object // the updates that are not acknowledged
	nextID       int64
	pollCount    int
	webhook      bool
	files        map[string]string
	sent         []sentRequest
	lastSendTime map[int64]time.Time
	// queuedResponses are returned by the next calls of sendMessage or sendDocument.
	queuedResponses []object
}

func newFakeServer(t *testing.T) *fakeServer {
	f := &fakeServer{t: t, nextID: 500, lastSendTime: map[int64]time.Time{}, files: map[string]string{}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

func (f *fakeServer) withLock(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action()
}

// sendMessage posts m in chat as the user from, and returns the message ID.
func (f *fakeServer) sendMessage(from, chat int64, m object) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nextID++
	m["message_id"], m["chat"] = f.nextID, object{"id": chat, "type": map[bool]string{true: "private", false: "supergroup"}[chat > 0]}
	if m["from"] == nil {
		m["from"] = object{"id": from, "username": fmt.Sprint("user", from), "first_name": "Ada"}
	}
	f.pending = append(f.pending, object{"update_id": f.nextID, "message": m})
	return f.nextID
}

func (f *fakeServer) countUnacknowledged() (n int) {
	f.withLock(func() { n = len(f.pending) })
	return n
}

// listCalls returns the recorded requests for method.
func (f *fakeServer) listCalls(method string) (found []sentRequest) {
	f.withLock(func() { found = slices.Clone(f.sent) })
	return slices.DeleteFunc(found, func(s sentRequest) bool { return s.Method != method })
}

func newErrorResponse(code int, description string, parameters object) object {
	return object{"ok": false, "error_code": code, "description": description, "parameters": parameters}
}

func (f *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if id, ok := strings.CutPrefix(r.URL.Path, "/file/bot"+token+"/files/"); ok {
		f.withLock(func() { fmt.Fprint(w, f.files[id]) })
		return
	}
	answer := newErrorResponse(401, "Unauthorized", nil)
	if method, ok := strings.CutPrefix(r.URL.Path, "/bot"+token+"/"); ok {
		answer = f.handleMethod(method, r)
	}
	if code, failed := answer["error_code"].(int); failed {
		w.WriteHeader(code)
	} else {
		answer["ok"] = true
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (f *fakeServer) handleMethod(method string, r *http.Request) object {
	var in struct {
		sentRequest
		Offset  int64  `json:"offset"`
		Timeout int    `json:"timeout"`
		File    string `json:"file_id"`
	}
	if file, header, err := r.FormFile("document"); err == nil {
		data, _ := io.ReadAll(file)
		in.Chat, _ = strconv.ParseInt(r.FormValue("chat_id"), 10, 64)
		in.Text = header.Filename + ":" + string(data)
	} else if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return newErrorResponse(400, "Bad Request: "+err.Error(), nil)
	}
	if method == "getUpdates" {
		return f.getUpdates(r, in.Offset, in.Timeout)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	switch in.Method = method; method {
	case "getMe":
		return object{"result": object{"id": botID, "is_bot": true, "username": "helper_bot"}}
	case "deleteWebhook":
		f.webhook = false
	case "getFile":
		if _, ok := f.files[in.File]; !ok {
			return newErrorResponse(400, "Bad Request: file is too big", nil)
		}
		return object{"result": object{"file_path": "files/" + in.File}}
	case "sendMessage", "sendDocument":
		if len(f.queuedResponses) > 0 {
			answer := f.queuedResponses[0]
			f.queuedResponses = f.queuedResponses[1:]
			return answer
		}
		if time.Since(f.lastSendTime[in.Chat]) < time.Second {
			f.t.Errorf("two messages to chat %d within a second", in.Chat)
		}
		f.lastSendTime[in.Chat] = time.Now()
		fallthrough
	case "sendMessageDraft":
		if problem := validateText(in.formattedText); problem != "" || method == "sendMessageDraft" && (in.Chat < 0 || in.Draft == 0) {
			f.t.Errorf("a bad %s: %s: %+v", method, problem, in.sentRequest)
			return newErrorResponse(400, "Bad Request: "+problem, nil)
		}
	case "sendChatAction":
	default:
		return newErrorResponse(404, "Not Found", nil)
	}
	f.sent = append(f.sent, in.sentRequest)
	return object{"result": true}
}

func (f *fakeServer) getUpdates(r *http.Request, offset int64, timeout int) object {
	var pollNumber int
	f.withLock(func() { f.pollCount++; pollNumber = f.pollCount })
	for end := time.Now().Add(time.Duration(min(timeout, 50)) * time.Second); ; time.Sleep(5 * time.Millisecond) {
		var answer object
		f.withLock(func() {
			switch {
			case f.webhook:
				answer = newErrorResponse(409, "Conflict: a webhook is active; use deleteWebhook", nil)
			case f.pollCount != pollNumber:
				answer = newErrorResponse(409, "Conflict: terminated by other getUpdates request", nil)
			default:
				f.pending = slices.DeleteFunc(f.pending, func(u object) bool { return u["update_id"].(int64) < offset })
				if len(f.pending) > 0 || time.Now().After(end) || r.Context().Err() != nil {
					answer = object{"result": append([]object{}, f.pending[:min(len(f.pending), 100)]...)}
				}
			}
		})
		if answer != nil {
			return answer
		}
	}
}

var mentionPattern = regexp.MustCompile(`(?:^|\s)(@\w+)`)

// validateText returns the Telegram text rule that f violates or the user whom it would notify, or "" if f is
// valid.
func validateText(f formattedText) string {
	length := func(text string) int { return len(utf16.Encode([]rune(text))) }
	switch {
	case strings.TrimSpace(f.Text) == "":
		return "message text is empty"
	case length(f.Text) > 4096 || len(f.Entities) > 100:
		return "message is too long"
	}
	isCode := func(e entity) bool { return e.Type == "code" || e.Type == "pre" }
	for i, e := range f.Entities {
		if e.Offset < 0 || e.Length <= 0 || e.Offset+e.Length > length(f.Text) {
			return "an entity is out of range"
		}
		if e.Type == "text_link" && !strings.HasPrefix(strings.ToLower(e.URL), "http") {
			return "a link is not to the web"
		}
		for _, o := range f.Entities[:i] {
			overlap := e.Offset < o.Offset+o.Length && o.Offset < e.Offset+e.Length
			if overlap && (isCode(e) || isCode(o)) && e.Type != "blockquote" && o.Type != "blockquote" {
				return "code has another style"
			}
		}
	}
	for _, at := range mentionPattern.FindAllStringSubmatchIndex(f.Text, -1) {
		start := length(f.Text[:at[2]])
		if !slices.ContainsFunc(f.Entities, func(e entity) bool { return isCode(e) && e.Offset <= start+1 && start < e.Offset+e.Length }) {
			return "it notifies " + f.Text[at[2]:at[3]]
		}
	}
	return ""
}
