package wechat

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

const token = "MARKER-of-the-token"

type object = map[string]any

// A fakeServer implements WeChat's bot API and CDN as open-source clients expect them to behave.
type fakeServer struct {
	*httptest.Server
	t *testing.T

	mu sync.Mutex
	// scanStatuses are the next responses to QR code status requests.
	scanStatuses []string
	verifyCodes  []string
	// pollFailures are the next responses to getupdates. A nil element is status 502.
	pollFailures []object
	expired      bool
	inbox        []object
	// ackedCount is the number of acknowledged messages.
	ackedCount int
	contexts   map[string]string
	// displayed has one line for each message that was delivered to a user.
	displayed []string
	clientIDs map[string]bool
	typing    []int
	uploads   map[string]params
	cdnFiles  map[string][]byte
	// failAfterSend makes the next sendmessage call deliver its message but return status 502.
	failAfterSend bool
}

// params is the union of all methods' parameters.
type params struct {
	Base struct {
		Version string `json:"channel_version"`
	} `json:"base_info"`
	Cursor     string `json:"get_updates_buf"`
	User       string `json:"ilink_user_id"`
	Context    string `json:"context_token"`
	Ticket     string `json:"typing_ticket"`
	Status     int
	Msg        message
	FileKey    string
	MediaType  int `json:"media_type"`
	RawSize    int
	RawFileMD5 string
	FileSize   int
	AESKey     string
}

func newFakeServer(t *testing.T) *fakeServer {
	f := &fakeServer{t: t, contexts: map[string]string{}, clientIDs: map[string]bool{}, uploads: map[string]params{}, cdnFiles: map[string][]byte{}}
	mux := http.NewServeMux()
	handle := func(pattern string, handler func(http.ResponseWriter, *http.Request) object) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var body object
			if f.withLock(func() { body = handler(w, r) }); body != nil {
				_ = json.NewEncoder(w).Encode(body)
			}
		})
	}
	handle("POST /ilink/bot/get_bot_qrcode", func(_ http.ResponseWriter, r *http.Request) object {
		return object{"qrcode": "a&b", "qrcode_img_content": f.URL + "/scan/" + r.FormValue("bot_type")}
	})
	handle("GET /ilink/bot/get_qrcode_status", func(w http.ResponseWriter, r *http.Request) object {
		if r.FormValue("qrcode") != "a&b" || r.Header.Get("iLink-App-ClientVersion") != "1" || len(f.scanStatuses) == 0 {
			return object{"status": "expired"}
		}
		status := f.scanStatuses[0]
		f.scanStatuses, f.verifyCodes = f.scanStatuses[1:], append(f.verifyCodes, r.FormValue("verify_code"))
		if status == "502" {
			w.WriteHeader(http.StatusBadGateway)
		}
		return object{"status": status, "bot_token": token, "ilink_bot_id": "bot", "ilink_user_id": owner, "baseurl": f.URL}
	})
	handle("POST /ilink/bot/{method}", f.handleMethod)
	handle("GET /cdn/download", func(w http.ResponseWriter, r *http.Request) object {
		_, _ = w.Write(f.cdnFiles[r.FormValue("encrypted_query_param")])
		return nil
	})
	handle("POST /cdn/upload", func(w http.ResponseWriter, r *http.Request) object {
		key := r.URL.Query().Get("filekey")
		if f.cdnFiles[key], _ = io.ReadAll(r.Body); r.URL.Query().Get("encrypted_query_param") == "slot+=" && len(f.cdnFiles[key]) == f.uploads[key].FileSize {
			w.Header().Set("x-encrypted-param", key)
		}
		return nil
	})
	f.Server = httptest.NewServer(mux)
	t.Cleanup(f.Close)
	return f
}

func (f *fakeServer) withLock(action func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	action()
}

func (f *fakeServer) sendItems(from string, items ...object) {
	f.withLock(func() {
		f.contexts[from] = fmt.Sprint("context", len(f.inbox))
		f.inbox = append(f.inbox, object{
			"message_id": 1<<62 + len(f.inbox), "from_user_id": from, "message_type": 1, "context_token": f.contexts[from], "item_list": items,
		})
	})
}

func newTextItem(text string) object { return object{"type": 1, "text_item": object{"text": text}} }

func (f *fakeServer) handleMethod(w http.ResponseWriter, r *http.Request) object {
	var in params
	invalid := object{"ret": -2}
	uin, _ := base64.StdEncoding.DecodeString(r.Header.Get("X-WECHAT-UIN"))
	if _, err := strconv.ParseUint(string(uin), 10, 32); err != nil || json.NewDecoder(r.Body).Decode(&in) != nil ||
		in.Base.Version == "" || r.Header.Get("AuthorizationType") != "ilink_bot_token" {
		return invalid
	}
	if f.expired || r.Header.Get("Authorization") != "Bearer "+token {
		return object{"errcode": -14, "errmsg": "session timeout"}
	}
	switch r.PathValue("method") {
	case "getupdates":
		if len(f.pollFailures) > 0 {
			failure := f.pollFailures[0]
			if f.pollFailures = f.pollFailures[1:]; failure == nil {
				w.WriteHeader(http.StatusBadGateway)
			}
			return failure
		}
		if f.ackedCount, _ = strconv.Atoi(in.Cursor); f.ackedCount < len(f.inbox) {
			return object{"ret": 0, "msgs": f.inbox[f.ackedCount:], "get_updates_buf": fmt.Sprint(len(f.inbox))}
		}
		f.mu.Unlock()
		defer f.mu.Lock()
		time.Sleep(10 * time.Millisecond)
		return object{"ret": 0, "get_updates_buf": ""}
	case "getconfig":
		if in.Context != "" {
			return object{"typing_ticket": "ticket of " + in.User}
		}
	case "sendtyping":
		if in.Ticket == "ticket of "+in.User {
			f.typing = append(f.typing, in.Status)
			return nil
		}
	case "getuploadurl":
		f.uploads[in.FileKey] = in
		return object{"upload_param": "slot+="}
	case "sendmessage":
		m := in.Msg
		if m.Type != 2 || m.State != 2 || len(m.Items) != 1 || m.ContextToken == "" || m.ContextToken != f.contexts[m.To] {
			break
		}
		line := f.describeItem(m.Items[0])
		if line == "" {
			break
		}
		if !f.clientIDs[m.ClientID] {
			f.clientIDs[m.ClientID], f.displayed = true, append(f.displayed, m.To+": "+line)
		}
		if f.failAfterSend {
			f.failAfterSend = false
			w.WriteHeader(http.StatusBadGateway)
		}
		return object{"message_id": len(f.displayed)}
	}
	return invalid
}

// describeItem returns what a user would see of it, or "" if it is invalid.
func (f *fakeServer) describeItem(it item) string {
	if it.Type == 1 && utf8.RuneCountInString(it.Text.Text) <= 2000 {
		return it.Text.Text
	}
	p := map[int]*payload{2: it.Image, 4: it.File, 5: it.Video}[it.Type]
	if p == nil {
		return ""
	}
	upload := f.uploads[p.Media.Param]
	key, _ := hex.DecodeString(upload.AESKey)
	data, err := decryptECB(key, f.cdnFiles[p.Media.Param])
	if err != nil || fmt.Sprintf("%x", md5.Sum(data)) != upload.RawFileMD5 || len(data) != upload.RawSize ||
		p.Media.Key != base64.StdEncoding.EncodeToString([]byte(upload.AESKey)) {
		return ""
	}
	return fmt.Sprintf("item %d of upload %d, %s, size %#v: %s", it.Type, upload.MediaType, p.Name, cmp.Or(p.FileSize, p.ImageSize, p.VideoSize), data)
}
