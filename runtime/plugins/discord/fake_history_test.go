package discord

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// pageWindow is the rate limit period that follows a full page of history.
const pageWindow = 20 * time.Millisecond

// getChannelObject returns the API object of channel id.
func (f *fakeServer) getChannelObject(id string) object {
	in := maps.Clone(f.channels[id])
	in["id"], in["last_message_id"] = id, nil
	if id != direct {
		in["guild_id"] = guildID
	}
	if all := f.history[id]; len(all) > 0 {
		in["last_message_id"] = all[len(all)-1]["id"]
	}
	return in
}

func (f *fakeServer) listActiveThreads(http.ResponseWriter, *http.Request) (int, object) {
	threads := []object{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(f.channels))) {
		if f.channels[id]["thread_metadata"] != nil {
			threads = append(threads, f.getChannelObject(id))
		}
	}
	return 200, object{"threads": threads, "members": []object{}}
}

func (f *fakeServer) serveHistory(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	f.withLock(func() { f.historyRequests[id]++ })
	for {
		var stalled bool
		if f.withLock(func() { stalled = f.stalled[id] }); !stalled {
			break
		}
		select {
		case <-r.Context().Done():
			return
		case <-time.After(2 * time.Millisecond):
		}
	}
	newEndpoint(f, f.getHistoryPage)(w, r)
}

// getHistoryPage returns the oldest messages after the "after" parameter, newest first.
func (f *fakeServer) getHistoryPage(w http.ResponseWriter, r *http.Request) (int, json.RawMessage) {
	id, query := r.PathValue("id"), r.URL.Query()
	after, err := strconv.ParseUint(query.Get("after"), 10, 64)
	limit, _ := strconv.Atoi(query.Get("limit"))
	switch {
	case err != nil || limit < 1 || limit > 100 || query.Has("before") || query.Has("around"):
		f.t.Errorf("a bad request for %s", r.URL)
		return 400, json.RawMessage(`{"message": "Invalid Form Body"}`)
	case f.historyErrorStatus[id] != 0:
		return f.historyErrorStatus[id], json.RawMessage(`{"message": "refused"}`)
	case time.Now().Before(f.historyResetTime[id]):
		f.t.Errorf("the request for %s is over the announced limit", r.URL)
		return 429, json.RawMessage(`{"retry_after": 0.1}`)
	}
	page := []object{}
	for _, m := range f.history[id] {
		if n, _ := strconv.ParseUint(m["id"].(string), 10, 64); n > after && len(page) < limit {
			page = append(page, m)
		}
	}
	if len(page) == limit {
		f.historyResetTime[id] = time.Now().Add(pageWindow)
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset-After", fmt.Sprint(pageWindow.Seconds()))
	}
	slices.Reverse(page)
	data, _ := json.Marshal(page)
	return 200, data
}
