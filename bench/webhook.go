package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A webhook is a client of a running gateway, either ours or the baseline.
type webhook struct {
	*harness
	pid    int
	url    string
	client *http.Client
	// stored gives each message an id, so that the gateway stores it.
	stored bool
}

const webhookToken = "a-token-for-the-benchmark"

// startGateway runs gateway on a free loopback port until the suite ends.
func (h *harness) startGateway(gateway command) *webhook {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	h.assertNoError(err)
	h.assertNoError(free.Close())
	w := &webhook{harness: h, url: "http://" + free.Addr().String(), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clientCount}}}
	w.pid = h.startProcess(gateway.withEnv("BUB_WEBHOOK_ADDR="+free.Addr().String(), "BUB_WEBHOOK_TOKEN="+webhookToken), nil)
	h.Cleanup(w.client.CloseIdleConnections)
	if !h.waitUntil(time.Minute, func() bool { _, err := w.sendRequest(h.ctx, "GET", "/healthz", "", ""); return err == nil }) {
		h.Fatalf("%s is not listening after 1 minute", gateway.args[0])
	}
	return w
}

// startBaselineGateway starts the baseline, which posts request to m for each message.
func (h *harness) startBaselineGateway(m *modelServer, request string) *webhook {
	return h.startGateway(h.newIsolatedCommand(h.buildProgram(".", "./baseline/gateway"), m.url, h.writeFile(h.createDir("request"), "request.json", request)))
}

// The values of the Accept header.
const acceptJSON, acceptEventStream = "application/json", "text/event-stream"

func (w *webhook) sendRequest(ctx context.Context, method, path, accept, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, w.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + webhookToken}, "Accept": {accept}, "Content-Type": {acceptJSON}}
	response, err := w.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, responseBody)
	}
	return string(responseBody), err
}

// postMessage sends a message, and returns the response body, which must contain expected.
func (w *webhook) postMessage(ctx context.Context, accept, chat, content, expected string) (string, error) {
	message := map[string]string{"chat_id": chat, "content": content}
	if w.stored {
		message["id"] = generateName()
	}
	body, _ := json.Marshal(message) // Strings always marshal.
	responseBody, err := w.sendRequest(ctx, "POST", "/v1/messages", accept, string(body))
	if err == nil && !strings.Contains(responseBody, expected) {
		err = fmt.Errorf("%.100q: expected %.200q, got %.1000q", content, expected, responseBody)
	}
	return responseBody, err
}

// measureMessage calls postMessage, and ends the suite if it fails. Only the suite's goroutine
// may call it.
func (w *webhook) measureMessage(accept, chat, content, expected string) (responseBody string, cost sample) {
	var err error
	cost = measureTime(func() { responseBody, err = w.postMessage(w.ctx, accept, chat, content, expected) })
	w.assertNoError(err)
	return responseBody, cost
}

// clientCount is the number of concurrent clients in a load test.
const clientCount = 32

// runLoad runs n turns, each in a new session, with at most concurrency in progress.
func (w *webhook) runLoad(accept string, n, concurrency int, expected string) error {
	group, ctx := errgroup.WithContext(w.ctx)
	group.SetLimit(concurrency)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			_, err := w.postMessage(ctx, accept, generateName(), "hello", expected)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return w.ctx.Err()
}
