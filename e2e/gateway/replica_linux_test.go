package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

const webhookToken = "token-of-the-test"

// A replica is a gateway of the team distribution.
type replica struct {
	*agent
	name    string
	process *os.Process
	log     *bubtest.Buffer
	exited  chan int
	address atomic.Pointer[string]
	client  http.Client
}

// newReplica uses name as the API key too, so that the provider can identify the replica.
func newReplica(t *testing.T, binary, name, database string, model *modeltest.Server) *replica {
	return &replica{
		name: name, client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}},
		agent: newAgent(t, binary, "TEAM", model).withSettings(map[string]string{
			"API_KEY": name, "POSTGRES_URL": database, "WEBHOOK_TOKEN": webhookToken, "WEBHOOK_ADDR": "127.0.0.1:0", "WEBHOOK_OPERATOR": "true",
		}),
	}
}

// buildWithFixture builds a gateway with the fixture plugin and the given store plugin.
func buildWithFixture(t *testing.T, store string) string {
	manifest := "name = 'fixture'\nnamespace = 'team'\nextends = 'bub'\nplugins = ['webhook', 'schedule', './fixture']\n"
	if store == "postgres" {
		manifest = "name = 'fixture'\nnamespace = 'team'\nextends = 'team'\nplugins = ['./fixture']\n"
	}
	return agenttest.BuildManifest(t, manifest, "testdata/fixture")
}

// newFileReplica returns a replica that stores its tapes and records in files.
func newFileReplica(t *testing.T, name string, model *modeltest.Server) *replica {
	r := newReplica(t, buildWithFixture(t, "filetape"), name, "", model)
	delete(r.settings, "POSTGRES_URL")
	return r
}

var listeningPattern = regexp.MustCompile(`msg=listening .*addr=(\S+)\n`)

// startGateway starts the gateway, and waits until it listens.
func (r *replica) startGateway() *replica {
	r.t.Helper()
	log := new(bubtest.Buffer)
	cmd, exited := r.newCommand("gateway"), make(chan int, 1)
	cmd.Stderr, r.log = log, log
	assertNoError(r.t, cmd.Start())
	r.process, r.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The exit code is read from ProcessState.
		exited <- cmd.ProcessState.ExitCode()
		close(exited)
	}()
	r.t.Cleanup(func() {
		if <-exited; r.t.Failed() {
			text := log.String()
			r.t.Logf("the end of a log of %s:\n%s", r.name, text[max(len(text)-4000, 0):])
		}
	})
	bubtest.WaitUntil(r.t, r.name+" to listen", func() bool { return listeningPattern.MatchString(log.String()) })
	r.address.Store(&listeningPattern.FindStringSubmatch(log.String())[1])
	return r
}

func (r *replica) sendSignal(s syscall.Signal) {
	r.t.Helper()
	assertNoError(r.t, r.process.Signal(s))
}

// suspendProcess sends SIGSTOP, and waits until every thread of the gateway has stopped. The signal is delivered
// to one thread, and until that thread is scheduled the others could complete a turn.
func (r *replica) suspendProcess() {
	r.t.Helper()
	r.sendSignal(syscall.SIGSTOP)
	bubtest.WaitUntil(r.t, r.name+" to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", r.process.Pid))
		return threads != nil && !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path)
			return !bytes.Contains(status, []byte("State:\tT"))
		})
	})
}

// A webhookRequest is the body of a POST to the webhook.
type webhookRequest struct {
	ID      string `json:"id,omitempty"`
	Chat    string `json:"chat_id"`
	Content string `json:"content"`
}

// postMessage returns the outcome of message: its reply, or the text of its final error. It returns an error if
// the response has no outcome.
func (r *replica) postMessage(ctx context.Context, message webhookRequest) (string, error) {
	body, _ := json.Marshal(message) // Strings always marshal.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+*r.address.Load()+"/v1/messages", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+webhookToken)
	response, err := r.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var result struct {
		Replies []struct{ Content string }
		Error   struct {
			Message string
			Final   bool
		}
	}
	switch err := json.NewDecoder(response.Body).Decode(&result); {
	case err != nil:
		return "", err
	case result.Error.Final:
		return result.Error.Message, nil
	case response.StatusCode == http.StatusOK && len(result.Replies) == 0: // The message joined another turn.
		return "", nil
	case len(result.Replies) != 1:
		return "", fmt.Errorf("status %d: %+v", response.StatusCode, result)
	default:
		return result.Replies[0].Content, nil
	}
}

// getPath returns the status and body of an authenticated GET request.
func (r *replica) getPath(path string) (status int, body string) {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, "http://"+*r.address.Load()+path, nil)
	assertNoError(r.t, err)
	request.Header.Set("Authorization", "Bearer "+webhookToken)
	response, err := r.client.Do(request)
	assertNoError(r.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	assertNoError(r.t, err)
	return response.StatusCode, string(data)
}

func (r *replica) getMetric(name string) int64 {
	_, body := r.getPath("/metrics")
	_, rest, _ := strings.Cut(body, "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseInt(text, 10, 64)
	assertNoError(r.t, err)
	return value
}
