package acp

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestInvalidRequestsGetProtocolErrors(t *testing.T) {
	c, cwd := testAgent{}.connectClient(t), t.TempDir()
	id, closedID := c.createSession(cwd).SessionId, c.createSession(cwd).SessionId
	c.sendRequest("session/close", object{"sessionId": closedID})
	for _, test := range []struct {
		method       string
		params       object
		expectedCode int
	}{
		{"session/new", object{"cwd": ".", "mcpServers": []object{}}, codeInvalidParams},
		{"session/load", object{"sessionId": "unknown", "cwd": cwd, "mcpServers": []object{}}, codeResourceNotFound},
		{"session/resume", object{"sessionId": id, "cwd": t.TempDir()}, codeInvalidParams},
		{"session/list", object{"cursor": "-1"}, codeInvalidParams},
		{"session/prompt", newPrompt(closedID, "hello"), codeResourceNotFound},
		{"session/prompt", newPrompt(id), codeInvalidParams},
		{"session/prompt", object{"sessionId": id, "prompt": []sdk.ContentBlock{sdk.ImageBlock("not base64", "image/png")}}, codeInvalidParams},
		{"_unknown", object{}, -32601},
		{"session/resume", object{"sessionId": closedID, "cwd": cwd}, 0},
		{"session/prompt", newPrompt(closedID, "hello"), 0},
	} {
		if result, code := c.sendRequest(test.method, test.params); code != test.expectedCode {
			t.Errorf("%s %v returned %d %s, expected %d", test.method, test.params, code, result, test.expectedCode)
		}
	}
}

func TestModelOptionObeysLockAndPolicy(t *testing.T) {
	for name, agent := range map[string]testAgent{"available": {}, "locked": {locked: []string{"model"}}, "denied": {denied: []string{"model"}}} {
		var calls bubtest.Buffer
		agent.tools = []bub.Tool{newRecordingTool(bub.Tool{Name: "model", Command: true}, &calls), newRecordingTool(bub.Tool{Name: "bash", Fallback: true}, &calls)}
		c := agent.connectClient(t)
		created := c.createSession(t.TempDir())
		_, code := c.sendRequest("session/set_config_option", object{"sessionId": created.SessionId, "configId": "model", "value": "a:b 'c"})
		expectedCalls, expectedCode, expectedOptionCount := "", codeInvalidParams, 0
		if name == "available" {
			expectedCalls, expectedCode, expectedOptionCount = `model{"value":"a:b 'c"}`, 0, 1
		}
		if calls.String() != expectedCalls || code != expectedCode || len(created.ConfigOptions) != expectedOptionCount {
			t.Errorf("%s: calls %q, code %d, %d options", name, calls.String(), code, len(created.ConfigOptions))
		}
	}
}

func TestOnlySingleTextBlockIsCommand(t *testing.T) {
	var calls bubtest.Buffer
	c := testAgent{tools: []bub.Tool{newRecordingTool(bub.Tool{Name: "status", Command: true}, &calls)}}.connectClient(t)
	id := c.createSession(t.TempDir()).SessionId
	for _, texts := range [][]string{{"/status a"}, {",status b"}, {",status", "c"}, {"/etc/hosts"}} {
		c.sendRequest("session/prompt", newPrompt(id, texts...))
	}
	if got := calls.String(); got != `status{"value":"a"}status{"value":"b"}` || strings.Count(c.received.String(), "model received") != 2 {
		t.Errorf("calls are %s, and updates:\n%s", got, c.received.String())
	}
}

func TestApprovalForSessionIsRequestedOnce(t *testing.T) {
	var calls bubtest.Buffer
	c := testAgent{
		tools: []bub.Tool{newRecordingTool(bub.Tool{Name: "deploy"}, &calls)},
		runModel: func(ctx context.Context, host bub.Host, in bub.ModelArgs) (string, error) {
			return "", host.CallTool(ctx, in.State, &bub.ToolCall{Name: "deploy", Arguments: json.RawMessage(`{}`)}).Err
		},
	}.connectClient(t)
	id := c.createSession(t.TempDir()).SessionId
	c.sendRequest("session/prompt", newPrompt(id, "first"))
	c.sendRequest("session/prompt", newPrompt(id, "second"))
	if calls.String() != "deploy{}deploy{}" || strings.Count(c.received.String(), "session/request_permission") != 1 {
		t.Errorf("calls are %s, and messages:\n%s", calls.String(), c.received.String())
	}
}

func TestClosingOrDisconnectingCancelsTurn(t *testing.T) {
	for _, stopTurn := range []func(*testClient, sdk.SessionId){
		func(c *testClient, id sdk.SessionId) { c.sendRequest("session/close", object{"sessionId": id}) },
		func(c *testClient, _ sdk.SessionId) { c.stdin.Close() },
	} {
		started, canceled := make(chan struct{}), make(chan struct{})
		c := testAgent{runModel: func(ctx context.Context, _ bub.Host, _ bub.ModelArgs) (string, error) {
			close(started)
			<-ctx.Done()
			close(canceled)
			return "", ctx.Err()
		}}.connectClient(t)
		id := c.createSession(t.TempDir()).SessionId
		go c.sendRequest("session/prompt", newPrompt(id, "wait"))
		<-started
		stopTurn(c, id)
		<-canceled
	}
}

func TestSteeringStartsTurnOrJoinsRunningOne(t *testing.T) {
	started := make(chan struct{})
	c := testAgent{runModel: func(ctx context.Context, host bub.Host, in bub.ModelArgs) (string, error) {
		if in.Prompt.String() != "wait" {
			return "new turn", nil
		}
		close(started)
		var steered []*bub.Envelope
		bubtest.WaitUntil(t, "a steered message", func() bool {
			steered, _ = host.Steering(ctx, in.Session)
			return len(steered) > 0
		})
		return "steered by " + steered[0].Content, nil
	}}.connectClient(t)
	id := c.createSession(t.TempDir()).SessionId
	if result, _ := c.sendRequest(steeringMethod, newPrompt(id, "idle")); result != `{"outcome":"startedNewTurn"}` {
		t.Errorf("steering an idle session returned %s", result)
	}
	outcome := make(chan string)
	go func() {
		<-started
		result, _ := c.sendRequest(steeringMethod, newPrompt(id, "stop"))
		outcome <- result
	}()
	c.sendRequest("session/prompt", newPrompt(id, "wait"))
	if result := <-outcome; result != `{"outcome":"injected"}` || !strings.Contains(c.received.String(), "steered by stop") {
		t.Errorf("steering a running turn returned %s, with updates:\n%s", result, c.received.String())
	}
}

func TestSessionListIsFilteredAndPaginated(t *testing.T) {
	host, cwd := bubtest.NewHost(t), t.TempDir()
	s := &server{host: host.Host.(bub.ServerHost)}
	records := map[sdk.SessionId]sessionRecord{"unused": {Cwd: cwd}, "elsewhere": {Cwd: "/other", Workspace: "/other", Title: "t"}}
	for i := range pageSize + 1 {
		stored := sessionRecord{Cwd: cwd, Title: "t"}
		stored.UpdatedAt = stored.UpdatedAt.AddDate(0, 0, i)
		records[sdk.SessionId(strings.Repeat("a", i+1))] = stored
	}
	for id, stored := range records {
		if err := s.writeRecord(t.Context(), id, stored); err != nil {
			t.Fatal(err)
		}
	}
	first, _ := s.ListSessions(t.Context(), sdk.ListSessionsRequest{Cwd: &cwd})
	last, err := s.ListSessions(t.Context(), sdk.ListSessionsRequest{Cwd: &cwd, Cursor: first.NextCursor})
	if err != nil || len(first.Sessions) != pageSize || len(last.Sessions) != 1 || last.Sessions[0].SessionId != "a" || last.NextCursor != nil {
		t.Errorf("the first page has %d sessions, and the last is %+v, %v", len(first.Sessions), last, err)
	}
}

func TestCodeBlockFenceExceedsContent(t *testing.T) {
	if got := formatCodeBlock("a\n````\nb\n"); got != "`````\na\n````\nb\n`````" {
		t.Errorf("got %q", got)
	}
}
