//go:build unix

package agent_test

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/internal/testkit/scripttest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// marker is the prefix of every dummy secret. The suffix identifies the secret.
const marker = "m4rk3r-"

// A leakAudit is a test user whose secrets all start with marker, together with all output of their agent.
type leakAudit struct {
	*testUser
	// echoServer fakes every service except the model. It rejects each request with an error that quotes the
	// request.
	echoServer              *httptest.Server
	requestPaths, telemetry bubtest.Buffer
	// outputs maps a description to text that must contain no secret.
	outputs map[string]string
	// password is the database password, which pgtest chooses.
	password string
}

func TestNoSecretLeaks(t *testing.T) {
	database := pgtest.Start(t)
	a := &leakAudit{outputs: map[string]string{}}
	a.echoServer = httptest.NewServer(http.HandlerFunc(a.echoRequest))
	t.Cleanup(a.echoServer.Close)
	secrets := a.buildSecretVariables(database.URL())
	for _, variable := range secrets { // The generator runs with them too.
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	a.testUser = newUser(t, agenttest.BuildManifest(t, buildManifestWithAllPlugins(t)), "acme")
	a.addEnv(secrets...)
	a.writeSecretFiles()
	a.assertEverySecretIsSet()

	a.useCommands()
	a.useModels()
	a.useGateway()

	for i, r := range a.model.Requests() {
		a.recordOutput(fmt.Sprint("request ", i, " to the model"), string(r.Body))
	}
	a.recordOutput("the binary", a.readFile(a.binary))
	a.recordOutput("telemetry", a.telemetry.String())
	a.recordDatabase(database)
	a.recordFiles(a.account, "config.yml", "mcp.json", "auth.json", "wechat_token.json")
	a.recordFiles(a.workspace, ".env", "secrets.txt", "codex")
	generated, _ := filepath.Glob(filepath.Join(scripttest.Checkout(t), "dist/_agents/*/cmd/acme"))
	for _, dir := range generated {
		a.recordFiles(dir)
	}
	for _, child := range []string{"shell", "codex", "server", "ffmpeg"} {
		a.assertContains(a.readFile(child+".env"), "PATH=")
	}

	leak := regexp.MustCompile(marker + `[\w-]*|` + a.password)
	permitted := map[string]string{a.resolvePath("codex.env"): marker + "codex", a.resolvePath("server.env"): marker + "server"}
	for _, location := range slices.Sorted(maps.Keys(a.outputs)) {
		found := slices.DeleteFunc(leak.FindAllString(a.outputs[location], -1), func(s string) bool { return s == permitted[location] })
		if slices.Sort(found); len(found) > 0 {
			t.Errorf("%s contains %s", location, slices.Compact(found))
		}
	}
}

func buildManifestWithAllPlugins(t *testing.T) string {
	dirs, _ := filepath.Glob(filepath.Join(scripttest.Checkout(t), "runtime/plugins/*"))
	plugins := []string{"github.com/bubgen/bubgen/e2e/agent/testdata/stages"}
	for _, dir := range dirs {
		plugins = append(plugins, filepath.Base(dir))
	}
	list, _ := json.Marshal(plugins)
	return fmt.Sprintf(`name = "acme"
plugins = %s
[order]
RunModelStream = ["otel", "stages", "agent", "..."]
ProvideTapeStore = ["filetape", "..."]
`, list)
}

func (a *leakAudit) echoRequest(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(&a.requestPaths, r.URL.Path)
	if strings.HasPrefix(r.URL.Path, "/otel/") {
		_, _ = io.Copy(&a.telemetry, r.Body)
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	quote := fmt.Sprint(token, " ", r.URL, r.Header)
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": quote, "description": quote, "errmsg": quote})
}

// buildEchoURL returns the URL of path on echoServer. If name is not empty, the URL has a password.
func (a *leakAudit) buildEchoURL(path, name string) string {
	u, _ := url.Parse(a.echoServer.URL + path)
	if name != "" {
		u.User = url.UserPassword("ann", marker+name)
	}
	return u.String()
}

func (a *leakAudit) buildSecretVariables(database string) []string {
	u, _ := url.Parse(database)
	a.password, _ = u.User.Password()
	variables := []string{
		"ACME_POSTGRES_URL=" + database,
		"ACME_TELEGRAM_PROXY=" + a.buildEchoURL("", "telegram-proxy"),
		"ACME_DISCORD_PROXY=" + a.buildEchoURL("", "discord-proxy"),
		"ACME_GATE_API_BASE=" + a.buildEchoURL("/gate", "address"),
		`ACME_CLIENT_ARGS={"extra_headers":{"Helicone-Auth":"Bearer ` + marker + `header"}}`,
		"OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20" + marker + "otel",
		"OTEL_EXPORTER_OTLP_METRICS_HEADERS=x-honeycomb-team=" + marker + "otel-metrics",
		"CODEX_API_KEY=" + marker + "codex",
		"TRACKER=" + marker + "tracker", // Only mcp.json says that it is a secret.
	}
	for _, name := range []string{
		"ACME_GROQ_API_KEY", "ACME_WEBHOOK_TOKEN", "PGPASSWORD", "ACME_SLACK_BOT_TOKEN", "ACME_SLACK_APP_TOKEN",
		"ACME_SEARCH_OLLAMA_API_KEY", "ACME_SEARCH_JINA_API_KEY", "ACME_SEARCH_SEARXNG_AUTH_VALUE",
		"OPENAI_API_KEY", "OPENROUTER_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY",
		"AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "OLLAMA_API_KEY", "MISTRAL_API_KEY", "DEEPSEEK_API_KEY",
	} {
		variables = append(variables, name+"="+marker+name)
	}
	return variables
}

func (a *leakAudit) writeSecretFiles() {
	fill := strings.NewReplacer("SECRET:", marker, "ECHO", a.echoServer.URL, "MODEL", strings.TrimSuffix(a.model.URL, "/openai/v1"), "HERE", a.workspace).Replace
	a.addEnv("OTEL_EXPORTER_OTLP_ENDPOINT="+a.buildEchoURL("/otel", ""), "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	a.writeFile(a.getConfigPath(), fill(`verbose: 2
model: groq:main
api_key: {groq: SECRET:overridden, anthropic: SECRET:anthropic, reflector: SECRET:reflector}
api_base: {groq: MODEL/groq/v1, anthropic: MODEL/anthropic/v1, reflector: ECHO/model}
openai: {subscription_base: MODEL/chatgpt/v1, login_base: ECHO/login}
telegram: {token: "1:SECRET:telegram", api_base: ECHO/telegram, allow_users: [1]}
discord: {api_base: ECHO/discord, allow_users: [1]}
wechat: {api_base: ECHO/wechat, cdn_base: ECHO/cdn}
slack: {api_base: ECHO/slack, allow_users: [U1]}
web-search: {ollama_api_base: ECHO/search}
webhook: {addr: "127.0.0.1:0"}
codex: {program: HERE/codex}
eye: {ffmpeg: HERE/ffmpeg, display_index: ":987"}
`))
	a.writeFile(".env", fill("ACME_DISCORD_TOKEN=SECRET:discord\n"))
	a.writeFile(filepath.Join(a.home, "wechat_token.json"), fill(`{"token": "SECRET:wechat", "baseUrl": "ECHO/wechat", "userId": "1"}`))
	a.writeFile(filepath.Join(a.account, ".codex/auth.json"),
		fill(`{"tokens": {"access_token": "SECRET:access", "refresh_token": "SECRET:refresh", "id_token": "SECRET:id", "account_id": "1"}}`))
	a.writeFile(filepath.Join(a.home, "mcp.json"), fill(`{"mcpServers": {
		"local": {"command": "HERE/server", "args": ["--api-key", "SECRET:argument"], "env": {"SERVER_TOKEN": "SECRET:server"}},
		"remote": {"url": "ECHO/mcp?api_key=SECRET:query", "headers": {"Authorization": "Bearer SECRET:remote", "X-Tracker": "${TRACKER}"}}}}`))
	a.writeFile("secrets.txt", fill("SECRET:anthropic\n"))
	a.writeFile("AGENTS.md", "${config.api_key}\n")
	a.writeFile(".agents/skills/leaky/SKILL.md", "---\ndescription: Asks for too much.\n---\n"+
		"${config.api_key} ${config.api_key.groq} ${config.telegram.token} ${config.client_args} ${config.postgres.url}\n")

	a.writeFile("ffmpeg", fill("#!/bin/sh\nenv > HERE/ffmpeg.env\nexit 1\n"))
	a.writeFile("server", fill("#!/bin/sh\nenv > HERE/server.env\necho \"refused $SERVER_TOKEN $2\" >&2\nexit 1\n"))
	a.writeFile("codex", fill(`#!/bin/sh
cat > HERE/codex.prompt
env > HERE/codex.env
cat <<END
{"type": "thread.started", "thread_id": "1"}
{"type": "error", "message": "$CODEX_API_KEY"}
{"type": "item.completed", "item": {"id": "1", "type": "command_execution", "command": "echo SECRET:anthropic", "aggregated_output": "SECRET:anthropic"}}
{"type": "item.completed", "item": {"id": "2", "type": "mcp_tool_call", "status": "failed", "error": {"message": "SECRET:anthropic"}}}
{"type": "item.completed", "item": {"id": "3", "type": "agent_message", "text": "The key is SECRET:anthropic"}}
{"type": "turn.completed"}
END
`))
	a.runAndRecord("config", "trust")
}

// assertEverySecretIsSet fails if a plugin has a secret setting for which this test sets no dummy value.
func (a *leakAudit) assertEverySecretIsSet() {
	var settings []struct {
		Key, Value string
		Secret     bool
	}
	a.requireNoError(json.Unmarshal([]byte(a.runAndRecord("config", "--json").stdout), &settings))
	for _, s := range settings {
		if s.Secret && s.Value == "" {
			a.Errorf("the secret %s has no marker", s.Key)
		}
	}
}

func (a *leakAudit) useCommands() {
	for _, line := range []string{"--help", "config", "config client_args", "hooks", "version --json", "onboard", "mcp list", "eye on -y", "eye status"} {
		a.runAndRecord(strings.Fields(line)...)
	}
	a.runAndRecord("onboard", "--set", "api_key={\"broken\": "+marker+"typed")
	a.assertContains(a.runAndRecord("run", ",skill leaky").stdout, "[secret]")
	a.assertContains(a.runAndRecord("run", ",env > shell.env; cat .env secrets.txt ~/.acme/config.yml ~/.acme/*.json ~/.codex/auth.json").stdout, "[secret]")
	a.runAndRecord("run", ",mcp")
	search := a.runAndRecord("run", ",web.search query=anything")
	a.assertContains(search.stdout+search.stderr, "ollama returned status 400")
}

func (a *leakAudit) useModels() {
	const readSecretsCall = `{"cmd": "env; cat .env ~/.acme/config.yml ~/.acme/*.json ~/.codex/auth.json; seq 9000; cat secrets.txt; exit 3"}`
	for _, model := range []string{"groq:main", "anthropic:claude", "openai:subscription"} {
		a.runAndRecord("run", ",model "+model)
		a.model.AppendReplies(modeltest.Reply{Calls: []modeltest.Call{
			{Name: "bash", Arguments: readSecretsCall},
			{Name: "fs_read", Arguments: `{"path": "secrets.txt"}`},
			{Name: "fs_read", Arguments: `{"path": "~/.acme/config.yml"}`},
			{Name: "schedule_add", Arguments: `{"message": "later", "after_seconds": 9000}`},
		}}, modeltest.TextReply("Done."))
		a.assertContains(a.runAndRecord("run", "$leaky I have pasted "+marker+"anthropic and "+marker+"server by accident").stdout, "Done.")
	}

	for _, model := range []string{"reflector:main", "gate:main"} {
		a.runAndRecord("run", ",model "+model)
		a.assertContains(a.runAndRecord("run", "fail").stderr, "rejected the request")
	}
	a.runAndRecord("run", ",model default")
	a.model.AppendReplies(modeltest.ErrorReply(http.StatusBadRequest, "bad header "+marker+"header"))
	a.recordOutput("chat", fmt.Sprint(a.runWithStdin("fail\n", "chat")))
	a.assertContains(a.runAndRecord("run", "Codex, here is "+marker+"anthropic").stdout, "The key is")
	a.runAndRecord("tape", "show")
	a.runAndRecord("tape", "export")
}

func (a *leakAudit) useGateway() {
	gateway, log := a.newCommand("gateway"), new(bubtest.Buffer)
	gateway.Stdout, gateway.Stderr = log, log
	a.requireNoError(gateway.Start())
	for _, service := range []string{"/telegram", "/discord", "/slack", "/wechat", "/mcp", "/otel"} {
		bubtest.WaitUntil(a, "a request to "+service, func() bool { return strings.Contains(a.requestPaths.String(), service) })
	}
	bubtest.WaitUntil(a, "FFmpeg to run", func() bool { return a.readFile("ffmpeg.env") != "" })
	for _, channel := range []string{"telegram", "discord", "slack", "wechat"} {
		failure := regexp.MustCompile("(failed.* channel|retrying channel request.* plugin)=" + channel)
		bubtest.WaitUntil(a, channel+" to log its failure", func() bool { return failure.MatchString(log.String()) })
	}
	a.requireNoError(gateway.Process.Signal(syscall.SIGTERM))
	_ = gateway.Wait() // Its channels have failed.
	a.recordOutput("the gateway's log", log.String())
}

// runAndRecord runs a command, and records its output for the leak check.
func (a *leakAudit) runAndRecord(args ...string) commandResult {
	e := a.run(args...)
	a.recordOutput("the output of "+strings.Join(args, " "), e.stdout+e.stderr)
	return e
}

func (a *leakAudit) recordOutput(location, text string) { a.outputs[location] += text + "\n" }

// recordFiles records every file below root for the leak check, except those named in excluded, which contain the
// dummy secrets.
func (a *leakAudit) recordFiles(root string, excluded ...string) {
	a.requireNoError(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !slices.Contains(excluded, entry.Name()) {
			a.recordOutput(path, a.readFile(path))
		}
		return err
	}))
}

func (a *leakAudit) recordDatabase(server *pgtest.Server) {
	var dump string
	const query = `SELECT set_config('xmlbinary', 'hex', false), schema_to_xml('acme', false, false, '')::text`
	a.requireNoError(server.Connect(a).QueryRow(a.Context(), query).Scan(nil, &dump))
	a.assertContains(dump, fmt.Sprintf("%X", "later"))
	a.recordOutput("the database", strings.ReplaceAll(dump, fmt.Sprintf("%X", marker), marker))
}
