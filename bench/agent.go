package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// buildAgent builds the bub distribution with manifest appended to its own, and returns the
// binary's path. The result is cached by name.
func (h *harness) buildAgent(name, manifest string) string {
	if h.programs[name] == "" {
		dir := h.createDir(name)
		h.writeFile(dir, "bub.toml", "name = \"bub\"\nextends = \"bub\"\n"+manifest)
		h.runCommand(h.newBubgenCommand(dir, "build"), "")
		h.programs[name] = filepath.Join(dir, "dist", "bub")
	}
	return h.programs[name]
}

func (h *harness) buildPlainAgent() string   { return h.buildAgent("plain", "") }
func (h *harness) buildWebhookAgent() string { return h.buildAgent("webhook", `plugins = ["webhook"]`) }

// newAgentCommand returns a command that runs binary with a new home and the model m. Python
// Bub reads the same variables.
func (h *harness) newAgentCommand(binary string, m *modelServer) command {
	return h.newIsolatedCommand(binary).withEnv("BUB_MODEL=openai:m", "BUB_API_KEY=not-a-real-key", "BUB_API_BASE="+m.url)
}

// newFirstTurnTrial returns a trial of the run command in a new session.
func (h *harness) newFirstTurnTrial(agent command, m *modelServer) trial {
	return func() sample {
		return h.runCommand(agent.withArgs("run", "hello", "--session-id", generateName()), m.reply)
	}
}

// newBaselineRunTrial returns the baseline for the run command: it posts request to m, and
// appends the reply to the file that tape returns.
func (h *harness) newBaselineRunTrial(m *modelServer, request string, tape func() string) trial {
	baseline := h.newIsolatedCommand(h.buildProgram(".", "./baseline/run"), m.url, h.writeFile(h.createDir("request"), "request.json", request))
	return func() sample { return h.runCommand(baseline.withArgs(tape()), m.reply) }
}

// An entryFormat is a format string for the tape entries of two messages. Its argument is
// their index.
type entryFormat string

const entryEnd = `,"meta":{},"date":"2026-03-01T09:00:00+00:00"}` + "\n"

// shortExchange is a short question and its answer.
const shortExchange entryFormat = `{"kind":"message","payload":{"role":"user","content":"Question %[1]d: what changed in the project today, and why?"}` + entryEnd +
	`{"kind":"message","payload":{"role":"assistant","content":"Answer %[1]d: two files changed, so that the tests pass again."}` + entryEnd

// buildToolExchange returns a tool call, its usage event, and a result of about 1 KB of code.
func buildToolExchange() entryFormat {
	return entryFormat(`{"kind":"tool_call","payload":{"calls":[{"id":"c%[1]d","type":"function","function":{"name":"fs_read","arguments":"{\"path\":\"f%[1]d.go\"}"}}]}` + entryEnd +
		`{"kind":"event","payload":{"name":"run","data":{"status":"ok","model":"openai:m","usage":{"prompt_tokens":%[1]d,"completion_tokens":9}}}` + entryEnd +
		`{"kind":"tool_result","payload":{"results":["// Answer %[1]d: ` + strings.Repeat(`\n\tif err := greet(\"café\"); err != nil {\n\t\treturn err\n\t}`, 18) + `"]}` + entryEnd)
}

// importHistory imports n messages into session's tape, and returns the cost of the import. If
// anchored is true, an anchor follows them, so that they are outside the context.
func (h *harness) importHistory(agent command, session string, n int, format entryFormat, anchored bool) sample {
	h.runCommand(agent.withArgs("run", "hello", "--session-id", session), "")
	export, _ := h.captureOutput(agent.withArgs("tape", "export", session))
	const end = `{"end":true}`
	entries := repeatFormat(n/2, string(format))
	if anchored {
		entries += `{"kind":"anchor","payload":{"name":"recent"}` + entryEnd
	}
	file := h.writeFile(h.createDir("export"), "history.jsonl", strings.Replace(export, end, entries+end, 1))
	cost := h.runCommand(agent.withArgs("tape", "import", file), "")
	if n > 0 {
		h.runCommand(agent.withArgs("tape", "show", session, "--search", formatLastAnswer(n)), formatLastAnswer(n))
	}
	return cost
}

// formatLastAnswer returns text that occurs only in the last of n imported messages.
func formatLastAnswer(n int) string { return fmt.Sprintf("Answer %d:", n/2-1) }
