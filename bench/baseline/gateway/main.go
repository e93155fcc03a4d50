// Command gateway is the baseline for an agent's webhook. It writes its tapes to the current directory.
//
//	gateway API_BASE REQUEST_FILE
//
// It listens on $BUB_WEBHOOK_ADDR, as the agent does.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"

	"github.com/bubgen/bubgen/bench/baseline/turn"
)

func main() {
	request, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	http.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, r *http.Request) {
		var message struct {
			ChatID string `json:"chat_id"`
		}
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		emit := func(string) {}
		if r.Header.Get("Accept") == "text/event-stream" {
			emit = func(text string) { fmt.Fprintf(w, "event: text\ndata: {\"text\":%q}\n\n", text) }
		}
		reply, err := turn.Run(client, os.Args[1], request, filepath.Base(message.ChatID), emit)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		fmt.Fprintf(w, `{"replies":[{"content":%q}]}`, reply)
	})
	log.Fatal(http.ListenAndServe(os.Getenv("BUB_WEBHOOK_ADDR"), nil))
}
