//go:build unix

package agent_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// pythonTape is one turn with a tool call, in the shape that Python Bub writes.
const pythonTape = `{"id": 1, "kind": "anchor", "payload": {"name": "session/start", "state": {"owner": "human"}}, "meta": {}, "date": "2026-05-01T08:00:00.000001+00:00"}
{"id": 2, "kind": "message", "payload": {"role": "user", "content": "Where do I live?"}, "meta": {"run_id": "r1"}, "date": "2026-05-01T08:00:01.000001+00:00"}
{"id": 3, "kind": "tool_call", "payload": {"calls": [{"id": "c1", "type": "function", "function": {"name": "fs_read", "arguments": "{\"path\": \"me.txt\"}"}}]}, "meta": {}, "date": "2026-05-01T08:00:02.000001+00:00"}
{"id": 4, "kind": "tool_result", "payload": {"results": ["杭州"]}, "meta": {}, "date": "2026-05-01T08:00:03.000001+00:00"}
{"id": 5, "kind": "message", "payload": {"role": "assistant", "content": "In 杭州."}, "meta": {}, "date": "2026-05-01T08:00:04.000001+00:00"}
`

func TestPythonBubSettingsSkillsAndTapesWork(t *testing.T) {
	u := newBubUser(t)
	u.writeFile(u.getConfigPath(), u.readFile(u.getConfigPath())+"enabled_channels: telegram\nstream_output: true\nsome_python_plugin: {size: 3}\n")
	u.writeFile(u.getTapePath("cli:local"), pythonTape)
	u.writeFile("AGENTS.md", "Answer in one line.\n")
	u.writeFile(filepath.Join(u.account, ".agents/skills/weather/SKILL.md"),
		"---\nname: weather\ndescription: Tells the weather.\n---\nRun $SKILL_DIR/today.sh with ${config.model}.\n")
	u.addEnv("BUB_API_KEY=sk-from-a-variable", "BUB_MAX_TOKENS=512", `BUB_FALLBACK_MODELS=["openai:spare"]`,
		`BUB_CLIENT_ARGS={"extra_headers":{"X-Title":"Mine"},"timeout":20}`, `BUB_COMPLETION_ARGS={"temperature":0.5}`)
	u.model.RequireKey("sk-from-a-variable")
	u.model.AppendReplies(modeltest.ErrorReply(404, "no such model"), modeltest.ToolCallReply("bash", `{"cmd":"echo sunny"}`), modeltest.TextReply("Sunny."))

	e := u.run("run", "$weather there?")
	if e.code != 0 || e.stdout != "[cli:local]\nSunny.\n" {
		t.Fatalf("%+v", e)
	}
	u.assertContains(e.stderr, "setting=client_args.timeout", "model_timeout_seconds")
	request := u.model.LastRequest()
	u.assertContains(request.System, "Answer in one line.", ".agents/skills/weather/today.sh with openai:mock-1.")
	u.assertContains(string(request.Body), `"model":"spare"`, `"max_completion_tokens":512`, `"temperature":0.5`)
	u.assertContains(request.Header.Get("X-Title"), "Mine")
	if got, expected := listLastLines(request), []string{"Where do I live?", "", "杭州", "In 杭州.", "$weather there?", "", "sunny"}; !slices.Equal(got, expected) {
		t.Errorf("request messages = %q, expected %q", got, expected)
	}
	if tape := u.readFile(u.getTapePath("cli:local")); !strings.HasPrefix(tape, pythonTape) || !strings.Contains(tape, "Sunny.") {
		t.Errorf("the turn was not appended to the old tape:\n%s", tape)
	}

	u.assertContains(u.runTurn(",tape.search 杭州"), "matches: 2")
	u.assertContains(u.runTurn(",echo from the shell"), "from the shell")
	u.runTurn(",model openai:other")
	u.model.AppendReplies(modeltest.TextReply("Still sunny."))
	u.assertContains(u.runWithStdin("And now?\n", "chat", "--session-id", "cli:local").stdout, "Still sunny.")
	if last := u.model.LastRequest(); last.Model != "other" || !slices.Equal(listLastLines(last)[7:], []string{"Sunny.", "from the shell", "And now?"}) {
		t.Errorf("chat asked %s with %q", last.Model, listLastLines(last))
	}
}

func listLastLines(r modeltest.Request) (lines []string) {
	for _, m := range r.Messages {
		lines = append(lines, m.Text[strings.LastIndex(m.Text, "\n")+1:])
	}
	return lines
}

// TestRecordedTapes continues tapes that Python Bub wrote, and compares each request with the one that Python Bub
// sent.
func TestRecordedTapes(t *testing.T) {
	u := newBubUser(t)
	compat, err := filepath.Abs("../../../shared/compat")
	u.requireNoError(err)
	index, err := os.ReadFile(filepath.Join(compat, "index.json"))
	if err != nil {
		t.Skip("there are no recorded tapes beside the checkout")
	}
	var cases []struct {
		Session string `json:"session_id"`
		Tape    string `json:"tape_file"`
		Message string `json:"next_user_message"`
		Next    string `json:"next_file"`
	}
	u.requireNoError(json.Unmarshal(index, &cases))
	u.writeFile(u.getConfigPath(), u.readFile(filepath.Join(compat, "config.yml")))
	u.addEnv("BUB_API_BASE=" + u.model.URL)

	type message struct {
		Role, Content string
		CallID        string                `json:"tool_call_id"`
		Calls         []struct{ ID string } `json:"tool_calls"`
	}
	// Exclude what differs by design: the system prompt, the handoff summary that Python Bub omits, and the dated
	// last message.
	filterComparable := func(all []message) []message {
		return slices.DeleteFunc(all[:len(all)-1], func(m message) bool {
			return m.Role == "system" || strings.Contains(m.Content, "ended with handoff")
		})
	}
	for _, c := range cases {
		u.writeFile(u.getTapePath(c.Session), u.readFile(filepath.Join(compat, c.Tape)))
		u.model.AppendReplies(modeltest.TextReply("ok"))
		u.runTurn(c.Message, "--session-id", c.Session)
		var expected []message
		var got struct{ Messages []message }
		u.requireNoError(json.Unmarshal([]byte(u.readFile(filepath.Join(compat, c.Next))), &expected))
		u.requireNoError(json.Unmarshal(u.model.LastRequest().Body, &got))
		if got, expected := filterComparable(got.Messages), filterComparable(expected); !reflect.DeepEqual(got, expected) {
			t.Errorf("%s:\n got %.200v\nexpected %.200v", c.Session, got, expected)
		}
	}
}

func TestConfigurationErrorIsOneLine(t *testing.T) {
	for name, c := range map[string]struct {
		config   string
		env      []string
		expected []string
	}{
		"no key":              {expected: []string{"requires an API key", "BUB_API_KEY", "bub onboard"}},
		"a wrong key":         {config: "api_key: sk-not-this-one", expected: []string{"rejected the API key", "BUB_API_KEY"}},
		"an unknown provider": {config: "model: opneai:gpt-5", expected: []string{`unknown provider "opneai"`, "BUB_MODEL", "openai"}},
		"no provider":         {config: "model: gpt-5", expected: []string{`invalid model "gpt-5"`, "provider:name"}},
		"a bad setting":       {config: "max_steps: lots", expected: []string{"config.yml:1: max_steps", "write digits"}},
		"a bad variable":      {env: []string{"BUB_MAX_TOKENS=0"}, expected: []string{"max_tokens is 0", "1 or more"}},
		"a bad header":        {config: "api_key: sk-right\nclient_args: {extra_headers: {'X Title': a}}", expected: []string{"client_args.extra_headers", "X Title"}},
		"a key of two lines":  {config: `api_key: "sk-right\nhalf"`, expected: []string{"line break", "BUB_API_KEY"}},
		"broken YAML":         {config: "model: [", expected: []string{"config.yml", "not valid YAML"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newBubUser(t)
			u.model.RequireKey("sk-right")
			u.writeFile(u.getConfigPath(), c.config)
			u.addEnv(append(c.env, "BUB_OPENROUTER_API_BASE="+u.model.URL)...)
			u.assertOneLineError(u.run("run", "hello"), c.expected...)
			if e := u.runWithStdin("hello\n", "chat"); e.code != 1 {
				t.Errorf("chat: %+v", e)
			}
			if e := u.run("config"); e.code != 0 {
				t.Errorf("config: %+v", e)
			}
		})
	}
}
