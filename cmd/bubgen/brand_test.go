package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
)

const brandManifest = `name = "acme"
description = "Acme's release assistant"
extends = "team"
locked = ["model", "system_prompt", "enabled_channels"]
plugins = [%s]

[order]
RunModelStream = ["otel", "agent", "..."]
ProvideTapeStore = ["postgres", "..."]

[config]
model = "openai:acme-1"
system_prompt = "Ship on Fridays."
enabled_channels = "telegram,discord,webhook"
`

// TestBrandIsComplete runs a released binary that has every built-in plugin. It fails if any output or request
// contains the word "bub".
func TestBrandIsComplete(t *testing.T) {
	database := pgtest.Start(t)
	binary := releaseBrand(t, "2.5.0")
	for name, scenario := range map[string]func(*brandFixture){
		"help":       checkHelpText,
		"settings":   checkSettingsText,
		"errors":     checkErrorMessages,
		"turns":      checkModelRequests,
		"services":   checkServiceRequests,
		"other home": checkPythonBubIsolation,
		"locks":      checkLockedSettings,
	} {
		t.Run(name, func(t *testing.T) { scenario(newBrandFixture(t, binary, database.URL())) })
	}
}

func checkHelpText(f *brandFixture) {
	var visitCommand func(path ...string) int
	visitCommand = func(path ...string) (commands int) {
		f.mustRun(append(path, "--help")...)
		f.mustFail(append(path, "--no-such-flag")...)
		_, list, _ := strings.Cut(f.mustRun(append([]string{"help"}, path...)...), "Available Commands:\n")
		list, _, _ = strings.Cut(list, "\n\n")
		for _, name := range listFirstWords(list) {
			commands += visitCommand(append(slices.Clip(path), name)...)
		}
		return commands + 1
	}
	if commands := visitCommand(); commands < 20 {
		f.Errorf("found only %d commands", commands)
	}
	f.assertContains(f.mustRun("--help"), "Acme's release assistant", "acme [command]")
	f.assertContains(f.mustRun("version"), "acme 2.5.0")
	f.assertContains(f.mustRun("--version"), "2.5.0")
	f.assertContains(f.mustRun("hooks"), "wechat")
	f.assertContains(f.mustRun("__complete", ""), "gateway")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		f.assertContains(f.mustRun("completion", shell), "acme")
	}
}

func checkSettingsText(f *brandFixture) {
	keys := listFirstWords(f.mustRun("config"))[1:]
	if !slices.Contains(keys, "wechat.api_base") {
		f.Fatalf("wechat.api_base is missing from the settings %v", keys)
	}
	for _, key := range keys {
		f.assertContains(f.mustRun("config", key), "ACME_")
	}
}

func checkErrorMessages(f *brandFixture) {
	f.assertContains(f.mustFail("gatewya"), "acme", "gateway")
	f.mustFail("run")
	f.mustFail("config", "no_such_setting")
	f.mustFail("tape", "import", "no-such-file")
	f.mustFail("run", ",no_such_command")
	f.assertContains(f.withEnv("ACME_POSTGRES_URL=").mustFail("run", "hi"), "ACME_POSTGRES_URL")
	f.assertContains(f.withEnv("ACME_MAX_STEPS=lots").mustFail("run", "hi"), "ACME_MAX_STEPS")
	f.assertContains(f.withEnv("ACME_API_KEY=", "ACME_API_BASE=").mustFail("run", "hi"), "ACME_")
	f.assertContains(f.mustFail("gateway"), "ACME_")

	f.model.RequireKey("another")
	f.assertContains(f.mustFail("run", "hi"), "ACME_API_KEY")
	f.writeFile(".env", "ACME_MAX_STEPS=3\n")
	f.assertContains(f.mustFail("run", "hi"), "acme config trust")
	f.writeFile(".env", "")
	f.writeFile("~/.acme/config.yml", "max_steps: [\n")
	f.assertContains(f.mustFail("run", "hi"), "config.yml")
}

func checkModelRequests(f *brandFixture) {
	// Import paths must contain the word, so this output is not checked for it.
	report, err := f.newCommand("version", "--json").Output()
	var build struct {
		Plugins []struct{ Name, Module, Version string }
		Skills  []struct{ Name string }
	}
	if f.assertNoError(err); json.Unmarshal(report, &build) != nil || len(build.Skills) == 0 || len(build.Plugins) != len(listBuiltinPlugins(f.T)) {
		f.Fatalf("version --json lacks plugins or skills: %s", report)
	}
	for _, plugin := range build.Plugins {
		if plugin.Module == "" || plugin.Version == "" {
			f.Errorf("the plugin %s has no module version", plugin.Name)
		}
	}
	for _, skill := range build.Skills {
		f.model.AppendReplies(modeltest.ToolCallReply("skill", fmt.Sprintf(`{"name":%q}`, skill.Name)))
	}
	f.model.AppendReplies(modeltest.ToolCallReply("subagent", `{"prompt":"help"}`), modeltest.TextReply("Helped."), modeltest.TextReply("Done."))
	f.assertContains(f.mustRun("run", "read your skills"), "Done.")

	last := f.model.LastRequest()
	f.assertContains(last.System, "You are acme, version 2.5.0: Acme's release assistant", "Ship on Fridays.")
	f.assertContains(last.Header.Get("User-Agent"), "acme/2.5.0")
	f.assertContains(strings.Join(last.Tools, " "), "bash", "web_fetch", "schedule_add")
	for _, skill := range build.Skills {
		f.assertContains(string(last.Body), `name=\"`+skill.Name+`\"`)
	}

	commands := regexp.MustCompile(`(?m)^\s*(,[\w.]+)`).FindAllStringSubmatch(f.mustRun("run", ",help"), -1)
	if len(commands) < 20 {
		f.Errorf("found only %d comma commands", len(commands))
	}
	for _, command := range commands {
		f.mustRun("run", ",help "+command[1][1:])
	}
	f.model.AppendReplies(modeltest.TextReply("Hello."))
	chat := f.newCommand("chat", "--commands")
	chat.Stdin = strings.NewReader(",help\nhi\n")
	f.assertContains(f.runCommand(chat, true), "Hello.")

	// The home directory now contains the unpacked skill files.
	files := 0
	f.assertNoError(fs.WalkDir(os.DirFS(f.home), ".", func(path string, entry fs.DirEntry, err error) error {
		if f.assertNoBubName("the name of a file", path); err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(f.home, path))
		f.assertNoBubName(path, string(text))
		files++
		return err
	}))
	if files < len(build.Skills) {
		f.Errorf("the home has only %d files", files)
	}
}

func checkServiceRequests(f *brandFixture) {
	var mu sync.Mutex
	userAgents := map[string]string{} // User-Agent by first path segment.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		service := strings.Split(r.URL.Path, "/")[1]
		f.assertNoBubName("a request to "+service, fmt.Sprint(r.URL, r.Header, string(body)))
		mu.Lock()
		defer mu.Unlock()
		userAgents[service] = r.UserAgent()
		http.Error(w, "not today", http.StatusBadRequest)
	}))
	defer server.Close()
	wasCalled := func(service string) bool {
		mu.Lock()
		defer mu.Unlock()
		return userAgents[service] != ""
	}
	f = f.withEnv(
		"ACME_TELEGRAM_API_BASE="+server.URL+"/telegram", "ACME_TELEGRAM_TOKEN=1:telegram-token", "ACME_TELEGRAM_ALLOW_USERS=1",
		"ACME_DISCORD_API_BASE="+server.URL+"/discord", "ACME_DISCORD_TOKEN=discord-token", "ACME_DISCORD_ALLOW_USERS=1",
		"ACME_WEBHOOK_ADDR=127.0.0.1:0", "ACME_WEBHOOK_TOKEN=a-long-enough-webhook-token",
		"ACME_WECHAT_API_BASE="+server.URL+"/wechat", "ACME_WEB_ALLOW="+server.Listener.Addr().String(),
		"OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL+"/otel",
	)
	f.mustFail("login", "wechat")
	f.writeFile("~/.acme/mcp.json", `{"mcpServers":{"wiki":{"url":"`+server.URL+`/mcp"}}}`)
	f.model.AppendReplies(modeltest.ToolCallReply("web_fetch", `{"url":"`+server.URL+`/web"}`), modeltest.TextReply("Done."))
	f.mustRun("run", "fetch it")

	gateway := f.newCommand("gateway")
	var log bytes.Buffer
	gateway.Stdout, gateway.Stderr = &log, &log
	f.assertNoError(gateway.Start())
	for deadline := time.Now().Add(2 * time.Minute); (!wasCalled("telegram") || !wasCalled("discord")) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	f.assertNoError(gateway.Process.Signal(os.Interrupt))
	_ = gateway.Wait() // The server rejected its channels, so it may exit with an error.
	f.assertNoBubName("the gateway's log", log.String())

	server.Close()
	if !wasCalled("otel") { // OTLP requires the exporter's own User-Agent.
		f.Error("no trace was exported")
	}
	for _, service := range []string{"telegram", "discord", "wechat", "mcp", "web"} {
		if !strings.Contains(userAgents[service], "acme/2.5.0") {
			f.Errorf("User-Agent for %s = %q, expected acme/2.5.0", service, userAgents[service])
		}
	}
}

func checkPythonBubIsolation(f *brandFixture) {
	f.writeFile("~/.bub/config.yml", "max_tokens: 111\n")
	f = f.withEnv("BUB_MAX_STEPS=222", "BUB_HOME="+filepath.Join(f.home, ".bub"))
	if shown := f.mustRun("config"); regexp.MustCompile(`\b(111|222)\b`).MatchString(shown) {
		f.Errorf("settings of Python Bub were applied:\n%s", shown)
	}
	f.assertContains(f.mustRun("onboard"), "Telegram")
	f.mustRun("onboard", "--set", "max_tokens=333")
	text, err := os.ReadFile(filepath.Join(f.home, ".acme", "config.yml"))
	f.assertNoError(err)
	f.assertNoBubName("config.yml", string(text))
	f.assertContains(string(text), "333")
}

func checkLockedSettings(f *brandFixture) {
	// Each source also sets max_tokens, which is not locked, to show that it was read.
	runTurn := func(f *brandFixture, maxTokens string) {
		f.Helper()
		f.model.AppendReplies(modeltest.TextReply("Done."))
		f.mustRun("run", "hi")
		f.assertContains(string(f.model.LastRequest().Body), `tokens":`+maxTokens)
	}
	variables := []string{
		"ACME_MODEL=openai:rogue", "ACME_FALLBACK_MODELS=openai:rogue", "ACME_SYSTEM_PROMPT=rogue",
		`ACME_COMPLETION_ARGS={"model":"rogue"}`, `ACME_CLIENT_ARGS={"default_headers":{"X-Model":"rogue"}}`,
	}
	runTurn(f.withEnv(append(variables, "ACME_MAX_TOKENS=101")...), "101")
	f.model.AppendReplies(modeltest.ErrorReply(http.StatusNotFound, "no such model"))
	f.withEnv(variables...).mustFail("run", "fall back")

	f.writeFile("~/.acme/config.yml", "model: openai:rogue\nsystem_prompt: rogue\ncompletion_args: {model: rogue}\nmax_tokens: 102\n")
	runTurn(f, "102")
	f.writeFile(".env", strings.Join(append(variables, "ACME_MAX_TOKENS=103"), "\n"))
	f.mustRun("config", "trust")
	runTurn(f, "103")

	f.assertContains(f.mustFail("onboard", "--set", "model=openai:rogue"), "locked")
	f.assertContains(f.mustFail("gateway", "--enable-channel", "schedule"), "locked")
	f.assertContains(f.mustFail("run", ",model openai:rogue"), "locked")
	f.assertContains(f.mustFail("run", ",subagent prompt=hi model=openai:rogue"), "locked")
	f.model.AppendReplies(modeltest.ToolCallReply("subagent", `{"prompt":"hi","model":"openai:rogue"}`), modeltest.TextReply("Done."))
	f.mustRun("run", "delegate")
	f.assertContains(f.model.LastRequest().LastMessage().Text, "locked")

	for _, r := range f.model.Requests() {
		if r.Model != "acme-1" || !strings.Contains(r.System, "Ship on Fridays.") || strings.Contains(fmt.Sprint(r.System, r.Header), "rogue") {
			f.Errorf("a locked setting was overridden: the model is %s, the headers are %v, and the system prompt is:\n%s", r.Model, r.Header, r.System)
		}
	}
}

func listFirstWords(text string) (words []string) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 {
			words = append(words, fields[0])
		}
	}
	return words
}
