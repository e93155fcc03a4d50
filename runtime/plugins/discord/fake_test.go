package discord

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const (
	token   = "MARKER-of-the-token"
	botID   = "99"
	guildID = "5"
	// A channel accepts postsPerWindow posts in each window.
	postsPerWindow, window = 2, 300 * time.Millisecond
)

type object = map[string]any

// A postedMessage is the current state of a message that the bot sent.
type postedMessage struct {
	Channel, Content, ReplyToID, File, Nonce string
	Edits                                    int
}

// A fakeServer implements Discord's HTTP API and gateway, and checks that clients follow the documented protocol.
type fakeServer struct {
	*httptest.Server
	t *testing.T

	mu sync.Mutex
	// events are the current session's events, which a resume replays.
	events                      []object
	session                     string
	identifyCount, messageCount int
	conn                        *websocket.Conn
	delivered                   int
	interval                    time.Duration
	dropHeartbeats              bool                 // heartbeats are not acknowledged
	closeCode                   websocket.StatusCode // if not 0, an identify is rejected with this code
	posts                       []postedMessage
	typing                      int
	windowEnd                   time.Time
	remainingPosts              int
	throttle, failAfterPost     bool // the next post returns 429; the next post is stored but returns 502
	heartbeatCount              int
	channels                    map[string]object
	history                     map[string][]object  // by channel, oldest first
	historyErrorStatus          map[string]int       // by channel
	historyResetTime            map[string]time.Time // when each channel's rate limit resets
	stalled                     map[string]bool      // history requests block while true
	historyRequests             map[string]int       // request count by channel
}

func newFakeServer(t *testing.T) *fakeServer {
	f := &fakeServer{
		t: t, interval: 40 * time.Second, channels: newChannels(),
		history: map[string][]object{}, historyErrorStatus: map[string]int{}, historyResetTime: map[string]time.Time{}, stalled: map[string]bool{}, historyRequests: map[string]int{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/socket/", f.serveSocket)
	mux.HandleFunc("GET /cdn/a.png", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "PNG"+r.Header.Get("Authorization")) })
	api := func(pattern string, handler func(http.ResponseWriter, *http.Request) (int, object)) {
		mux.HandleFunc(pattern, newEndpoint(f, handler))
	}
	api("GET /gateway/bot", func(http.ResponseWriter, *http.Request) (int, object) { return 200, object{"url": f.socketURL()} })
	api("GET /channels/{id}", func(_ http.ResponseWriter, r *http.Request) (int, object) {
		if id := r.PathValue("id"); f.channels[id] != nil {
			return 200, f.getChannelObject(id)
		}
		return 404, object{"message": "Unknown Channel"}
	})
	api("POST /channels/{id}/typing", func(http.ResponseWriter, *http.Request) (int, object) { f.typing++; return 204, nil })
	api("POST /channels/{id}/messages", f.handlePost)
	api("PATCH /channels/{id}/messages/{message}", f.handlePost)
	api("GET /guilds/"+guildID+"/threads/active", f.listActiveThreads)
	mux.HandleFunc("GET /guilds/"+guildID+"/roles", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"id": "70", "tags": {"bot_id": %q}}, {"id": "71", "tags": {"bot_id": "4"}}, {"id": "72"}]`, botID)
	})
	mux.HandleFunc("GET /channels/{id}/messages", f.serveHistory)
	f.Server = httptest.NewServer(mux)
	t.Cleanup(f.Close)
	return f
}

// newEndpoint wraps handler with checks of the bot token and the user agent.
func newEndpoint[T object | json.RawMessage](f *fakeServer, handler func(http.ResponseWriter, *http.Request) (int, T)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bot "+token || !strings.HasPrefix(r.UserAgent(), "DiscordBot (acme, ") {
			http.Error(w, `{"message": "401: Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		f.withLock(func() {
			status, body := handler(w, r)
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
}

// The channels of the fake guild. Only team is in the allow list.
const team, thread, namedThread, inCategory, direct = "10", "11", "12", "13", "20"

func newChannels() map[string]object {
	return map[string]object{
		team:        {"name": "acme-team"},
		thread:      {"name": "lunch", "parent_id": team, "thread_metadata": object{}},
		namedThread: {"name": "Acme: deploy", "parent_id": team, "thread_metadata": object{}},
		inCategory:  {"name": "other", "parent_id": team},
		direct:      {"type": 1},
	}
}

func (f *fakeServer) socketURL() string { return "ws" + strings.TrimPrefix(f.URL, "http") + "/socket" }

func (f *fakeServer) withLock(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action()
}

func (f *fakeServer) handlePost(w http.ResponseWriter, r *http.Request) (int, object) {
	p, body := postedMessage{Channel: r.PathValue("id")}, io.Reader(r.Body)
	if file, header, err := r.FormFile("files[0]"); err == nil {
		data, _ := io.ReadAll(file)
		p.File, body = header.Filename+":"+string(data), strings.NewReader(r.FormValue("payload_json"))
	}
	var in struct {
		Content, Nonce string
		Enforce        bool            `json:"enforce_nonce"`
		Mentions       json.RawMessage `json:"allowed_mentions"`
		Reference      struct {
			ID json.Number `json:"message_id"`
		} `json:"message_reference"`
	}
	err := json.NewDecoder(body).Decode(&in)
	if err != nil || strings.TrimSpace(in.Content+p.File) == "" || utf8.RuneCountInString(in.Content) > 2000 || len(in.Nonce) > 25 ||
		string(in.Mentions) != `{"parse":[],"replied_user":false}` {
		f.t.Errorf("a bad message: %+v, %v", in, err)
		return 400, object{"message": "Invalid Form Body"}
	}
	if r.Method == http.MethodPatch {
		for i := range f.posts {
			if fmt.Sprint(i+1) == r.PathValue("message") {
				f.posts[i].Content = in.Content
				f.posts[i].Edits++
				return 200, object{}
			}
		}
		return 404, object{"message": "Unknown Message"}
	}

	if f.throttle {
		f.throttle = false
		return 429, object{"message": "You are being rate limited.", "retry_after": 0.15, "global": true}
	}
	if time.Now().After(f.windowEnd) {
		f.windowEnd, f.remainingPosts = time.Now().Add(window), postsPerWindow
	}
	reset := time.Until(f.windowEnd).Seconds() + 0.001
	if f.remainingPosts == 0 {
		return 429, object{"message": "over the announced limit", "retry_after": reset}
	}
	f.remainingPosts--
	w.Header().Set("X-RateLimit-Remaining", fmt.Sprint(f.remainingPosts))
	w.Header().Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", reset))

	p.Content, p.ReplyToID, p.Nonce = in.Content, in.Reference.ID.String(), in.Nonce
	if !in.Enforce || !slices.ContainsFunc(f.posts, func(old postedMessage) bool { return old.Nonce == p.Nonce }) {
		f.posts = append(f.posts, p)
	}
	if f.failAfterPost {
		f.failAfterPost = false
		return 502, nil
	}
	return 200, object{"id": fmt.Sprint(len(f.posts))}
}

// sendMessage posts m in channel as the user from, and returns the message ID.
func (f *fakeServer) sendMessage(from, channel string, m object) string {
	return f.sendMessageAt(time.Now(), from, channel, m)
}

// sendMessageAt is sendMessage with the timestamp at, which must not precede the channel's last message.
func (f *fakeServer) sendMessageAt(at time.Time, from, channel string, m object) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.messageCount++
	m["id"], m["channel_id"] = fmt.Sprint((at.UnixMilli()-1420070400000)<<22+int64(f.messageCount)), channel
	if m["author"] == nil {
		m["author"] = object{"id": from, "username": "user" + from}
	}
	f.history[channel] = append(f.history[channel], maps.Clone(m))
	if channel != direct { // Only the event has these fields.
		m["guild_id"], m["member"] = guildID, object{}
	}
	f.dispatchEvent("MESSAGE_CREATE", m)
	return m["id"].(string)
}

func (f *fakeServer) dispatchEvent(event string, data object) {
	f.events = append(f.events, object{"op": 0, "t": event, "s": len(f.events) + 1, "d": data})
	for ; f.conn != nil && f.delivered < len(f.events); f.delivered++ {
		f.sendFrame(f.events[f.delivered])
	}
}

func (f *fakeServer) sendFrame(frame object) { _ = wsjson.Write(context.Background(), f.conn, frame) }

func (f *fakeServer) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil || r.URL.RawQuery != "v=10&encoding=json" {
		f.t.Errorf("a bad connection to %s: %v", r.URL, err)
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(4096)
	f.withLock(func() {
		_ = wsjson.Write(r.Context(), conn, object{"op": 10, "s": nil, "t": nil, "d": object{"heartbeat_interval": f.interval.Milliseconds()}})
	})
	for {
		var in frame
		if err := wsjson.Read(r.Context(), conn, &in); err != nil {
			if code := websocket.CloseStatus(err); code == 1000 || code == 1001 {
				f.withLock(func() { f.session = "" })
			}
			return
		}
		var code websocket.StatusCode
		if f.withLock(func() { code = f.handleFrame(conn, in) }); code != 0 {
			_ = conn.Close(code, "")
			return
		}
	}
}

// handleFrame responds to a client frame, or returns a non-zero close code.
func (f *fakeServer) handleFrame(conn *websocket.Conn, in frame) websocket.StatusCode {
	if in.Op == 1 {
		if f.heartbeatCount++; !f.dropHeartbeats {
			_ = wsjson.Write(context.Background(), conn, object{"op": 11})
		}
		return 0
	}
	var d struct {
		Token        string
		Intents, Seq int
		Session      string `json:"session_id"`
	}
	switch err := json.Unmarshal(in.Data, &d); {
	case err != nil:
		return 4002
	case d.Token != token:
		return 4004
	case in.Op == 2 && (f.closeCode != 0 || d.Intents&(1<<15) == 0):
		return max(f.closeCode, 4013)
	case in.Op == 2:
		f.identifyCount++
		f.conn, f.session, f.events, f.delivered = conn, fmt.Sprint("session", f.identifyCount), nil, 0
		f.dispatchEvent("READY", object{"session_id": f.session, "resume_gateway_url": f.socketURL(), "user": object{"id": botID, "username": "helper"}})
	case in.Op != 6:
		return 4001
	case d.Session != f.session:
		_ = wsjson.Write(context.Background(), conn, object{"op": 9, "d": false})
	case d.Seq > len(f.events):
		return 4007
	default:
		f.conn, f.delivered, f.dropHeartbeats = conn, d.Seq, false
		f.dispatchEvent("RESUMED", nil)
	}
	return 0
}
