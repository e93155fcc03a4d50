package compat

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// An agent is a binary with its own home directory and environment.
type agent struct {
	t            *testing.T
	binary, home string
	// envPrefix is the prefix of the agent's environment variables, without the underscore.
	envPrefix string
	env       []string
}

func newAgent(t *testing.T, binary, envPrefix string) *agent {
	a := &agent{t: t, binary: binary, home: t.TempDir(), envPrefix: envPrefix}
	a.env = []string{"HOME=" + a.home}
	a.setEnv("HOME", a.home)
	return a
}

func (a *agent) setEnv(name, value string) { a.env = append(a.env, a.envPrefix+"_"+name+"="+value) }

// newCommand returns a command that runs in the fixtures' workspace and cannot outlive the test.
func (a *agent) newCommand(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), a.binary, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", a.env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// runCommand returns the stdout of a command, which must succeed with an empty stderr.
func (a *agent) runCommand(args ...string) string {
	a.t.Helper()
	var stderr strings.Builder
	cmd := a.newCommand(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		a.t.Fatalf("%q: error %v, stderr: %s", args, err, &stderr)
	}
	return string(stdout)
}

// A webhookClient posts messages to a running gateway.
type webhookClient struct {
	t   *testing.T
	url string
}

// startGateway starts the gateway on a free port, and waits until it logs the webhook's address.
func (a *agent) startGateway() webhookClient {
	a.t.Helper()
	a.setEnv("WEBHOOK_ADDR", "127.0.0.1:0")
	cmd := a.newCommand("gateway")
	stderr, err := cmd.StderrPipe()
	assertNoError(a.t, err)
	assertNoError(a.t, cmd.Start())
	addresses, logClosed := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(logClosed)
		addressPattern := regexp.MustCompile(`listening.*(127\.0\.0\.1:\d+)`)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			a.t.Log(lines.Text())
			if match := addressPattern.FindStringSubmatch(lines.Text()); match != nil {
				addresses <- match[1]
			}
		}
	}()
	a.t.Cleanup(func() {
		<-logClosed
		_ = cmd.Wait() // The end of the test's context killed it.
	})
	select {
	case address := <-addresses:
		return webhookClient{a.t, "http://" + address + "/v1/messages"}
	case <-logClosed:
		a.t.Fatal("the gateway exited before it listened")
		return webhookClient{}
	}
}

// postMessage returns the response body, and checks that its status is expectedStatus.
func (c webhookClient) postMessage(chatID, id, content string, expectedStatus int) string {
	c.t.Helper()
	body, err := json.Marshal(map[string]string{"chat_id": chatID, "id": id, "content": content})
	assertNoError(c.t, err)
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.url, bytes.NewReader(body))
	assertNoError(c.t, err)
	request.Header.Set("Authorization", "Bearer token-of-the-test") // The token is in the stored config.yml.
	response, err := http.DefaultClient.Do(request)
	assertNoError(c.t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	assertNoError(c.t, err)
	if response.StatusCode != expectedStatus {
		c.t.Errorf("message %q: status %d, expected %d: %s", content, response.StatusCode, expectedStatus, body)
	}
	return string(body)
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertContains(t *testing.T, got string, expected ...string) {
	t.Helper()
	for _, part := range expected {
		if !strings.Contains(got, part) {
			t.Errorf("got %s\nexpected it to contain %q", got, part)
		}
	}
}
