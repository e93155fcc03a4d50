//go:build linux

package manual_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

// A step describes the expected result of one command of a page. The command itself is read from the page.
type step struct {
	prefix        string // the start of the command
	stdin         string
	checkCommand  string // a second command, whose output shows the effect of the first
	outputPattern string // a regular expression for the output of both
	// requestedPath is the last element of a path that the command must request from the fake services.
	requestedPath string
	// isServer marks a command that runs until stopped. It is stopped once outputPattern and requestedPath are
	// satisfied.
	isServer bool

	// skipReason is the reason why the command cannot run as written. rewriteCommand, unless nil, returns a
	// similar command that can.
	skipReason     string
	rewriteCommand func(command string) string
}

// A page has a step for each of its commands, in their order.
type page struct {
	// disclaimer is the phrase with which the page states that a command is not tested.
	disclaimer string
	setUp      func(*pageRunner)
	steps      []step
}

func appendFlags(flags string) func(string) string {
	return func(command string) string { return command + " " + flags }
}

// newDockerRunStep returns a step in which the Docker client, if installed, only validates the flags.
func newDockerRunStep() step {
	s := step{prefix: "docker run", skipReason: "it needs a container engine"}
	if _, err := exec.LookPath("docker"); err == nil {
		s.outputPattern = `(?s)Usage:.* run `
		s.rewriteCommand = func(command string) string { return regexp.MustCompile(`\S+$`).ReplaceAllString(command, "--help") }
	}
	return s
}

func listPages() map[string]page {
	return map[string]page{
		"cli.md": {setUp: setUpCommands, steps: []step{
			{prefix: "acme run", outputPattern: answer},
			{prefix: "git diff | acme run -", checkCommand: "acme tape show review", outputPattern: `\+second`},
			{prefix: "acme onboard", stdin: "openai:typed" + skipTheRest, checkCommand: "cat ~/.acme/config.yml", outputPattern: "model: openai:typed"},
			{prefix: "acme onboard --set", checkCommand: "cat ~/.acme/config.yml", outputPattern: `(?s)model: openai:gpt-5.*verbose: 1`},
			{prefix: "acme onboard <", checkCommand: "cat ~/.acme/config.yml", outputPattern: "model: openai:filed"},
			{prefix: "acme tape list", outputPattern: `\w+__\w+\tcli:local`},
			{prefix: "acme tape sessions", outputPattern: `cli:local .* What changed today`},
			{prefix: "acme tape show", outputPattern: "What changed today"},
			{prefix: "acme tape show cli_session", outputPattern: "from the terminal"},
			{prefix: "acme tape show telegram:42", outputPattern: "from a chat"},
			{prefix: "acme tape export", checkCommand: "cat history.jsonl", outputPattern: `(?s)^\{"format":1,.*\{"end":true\}\n$`},
			{prefix: "acme tape export --markdown", outputPattern: `## User\n\nWhat changed today`},
			{prefix: "acme-on-postgres tape import", checkCommand: "acme-on-postgres tape show telegram:42", outputPattern: "from a chat"},
		}},
		"settings.md": {
			setUp: func(r *pageRunner) {
				r.installAcme()
				r.run("unset ACME_MODEL", "")
				r.writeFile(".env", "ACME_MAX_STEPS=7\n")
			},
			steps: []step{
				{prefix: "acme config", outputPattern: "max_turns +1024"},
				{prefix: "acme config model", outputPattern: "ACME_MODEL"},
				{prefix: "acme config --json", outputPattern: `"max_turns"`},
				{prefix: "acme onboard --set", checkCommand: "acme config model", outputPattern: `openai:gpt-5\s+source: .*config\.yml`},
				{prefix: "acme config trust", checkCommand: "acme config max_steps", outputPattern: `value: +7\s+source: .*\.env`},
			},
		},
		"gateway.md": {setUp: setUpTelegram, steps: []step{
			{prefix: "acme gateway", isServer: true, outputPattern: "channel=telegram", requestedPath: "sendMessage"},
			{prefix: "acme gateway --enable-channel", isServer: true, outputPattern: "channel=telegram", requestedPath: "getUpdates"},
		}},
		"stores.md": {
			setUp: func(r *pageRunner) {
				r.addSubstitution("postgres://acme:PASSWORD@db.example.com:5432/agents?sslmode=verify-full", installOnPostgres(r))
			},
			steps: []step{{prefix: "export ACME_POSTGRES_URL", checkCommand: "acme-on-postgres run hello && acme-on-postgres tape list", outputPattern: "shared__"}},
		},
		"recipes.md": {
			setUp: func(r *pageRunner) {
				r.installBubgen()
				r.run("mkdir -p examples/recipes && cp -R '"+scripttest.Checkout(r)+"'/examples/recipes/{bub.toml,plugins,skills} examples/recipes", "")
			},
			steps: []step{{prefix: "bubgen build", outputPattern: "dist/recipes"}, {prefix: "dist/recipes run", outputPattern: "HELLO THERE"}},
		},
		"releasing.md": {disclaimer: "not been run under Docker", setUp: setUpRelease, steps: []step{
			{prefix: "bubgen release", outputPattern: `dist/acme_1\.4\.0_linux_\w+\.tar\.gz`},
			{prefix: "bubgen release ./... --locked", checkCommand: "cd dist && sha256sum -c checksums.txt", outputPattern: `acme_v1\.4\.0_linux_\w+\.tar\.gz: OK`},
			{prefix: "bubgen release --image", outputPattern: `dist/acme_1\.4\.0_image\.tar`},
			{prefix: "skopeo copy", checkCommand: "skopeo list-tags docker://registry.example.com/team/acme", outputPattern: `"1\.4\.0"`},
			newDockerRunStep(),
			{prefix: "bubgen release ./... --version", outputPattern: `/team/acme:v1\.4\.0@sha256:`},
			{prefix: "bubgen release --base", checkCommand: "skopeo inspect oci-archive:dist/acme_1.4.0_image.tar --format '{{len .Layers}} layers'", outputPattern: "4 layers"},
			{prefix: "go run ./internal/selfrelease", skipReason: "it compiles bubgen for six targets; install-archive.txtar runs it for one"},
		}},
		"performance.md": {disclaimer: "quiet machine", steps: []step{
			{prefix: "go run -C bench .", skipReason: "it measures, on a quiet machine"},
			{prefix: "go run -C bench . run", skipReason: "it measures, on a quiet machine"},
		}},

		"channels/chat.md": {disclaimer: "is an illustration", setUp: setUpBub, steps: []step{
			{prefix: "bub chat", skipReason: "the page shows a terminal, which e2e/agent drives", rewriteCommand: appendFlags("<<<hello"), outputPattern: answer},
			{prefix: "printf", checkCommand: "cat summary.txt", outputPattern: "^(" + answer + `\s+){2}$`},
		}},
		"channels/eye.md": {setUp: setUpEye, steps: []step{
			{prefix: "bubgen build visual-base", outputPattern: "dist/visual-base"},
			{prefix: "dist/visual-base eye on", stdin: "y\n", outputPattern: "(?s)passwords included.*Recording is on"},
			{prefix: "dist/visual-base gateway", isServer: true, outputPattern: "recording the screen"},
		}},
		"channels/webhook.md": {
			setUp: func(r *pageRunner) {
				r.requirePrograms("curl", "openssl")
				r.installAcme()
				r.addEnv("ACME_WEBHOOK_ADDR=127.0.0.1:0")
			},
			steps: []step{
				{prefix: "export ACME_WEBHOOK_TOKEN", checkCommand: "acme config webhook.token", outputPattern: `\[secret\]`},
				{prefix: "acme gateway &", isServer: true, outputPattern: `listening.* addr=\S+\s`},
				{prefix: "curl", outputPattern: `\{"session_id":"webhook:build-7","replies":\[\{"content":"` + answer + `"\}\]\}`},
			},
		},
		"channels/wechat.md": {
			setUp: func(r *pageRunner) {
				r.installAcme()
				r.addEnv("ACME_WECHAT_API_BASE="+r.services.url, "ACME_WECHAT_CDN_BASE="+r.services.url)
			},
			steps: []step{
				{prefix: "acme login wechat", outputPattern: "(?s)█.*Signed in as ada"},
				{prefix: "acme gateway", isServer: true, outputPattern: "channel=wechat", requestedPath: "getupdates"},
			},
		},

		"plugins/codex.md": {disclaimer: "No test installs Codex or signs in", setUp: setUpCodex, steps: []step{
			{prefix: "npm install", skipReason: "it downloads a program; .ci/run installs that package"},
			{prefix: "codex login", skipReason: "it is a real sign-in"},
			{prefix: "bubgen run", outputPattern: "The parser has a test now"},
		}},
		"plugins/mcp.md": {
			setUp: func(r *pageRunner) {
				r.installAcme()
				r.installBinary("npx", getTestBinary(r))
				r.addSubstitution("https://example.com", r.services.url)
				r.addEnv("DOCS_TOKEN=" + docsToken)
			},
			steps: []step{
				{prefix: "acme mcp add files", outputPattern: "Added files"},
				{prefix: "acme mcp add --header", checkCommand: "cat ~/.acme/mcp.json", outputPattern: `Bearer \$\{DOCS_TOKEN\}`},
				{prefix: "acme mcp list", outputPattern: `(?s)docs_search.*files_read`},
				{prefix: "acme mcp remove", outputPattern: "Removed docs"},
			},
		},
		"plugins/otel.md": {
			setUp: func(r *pageRunner) {
				setUpTelegram(r)
				r.addSubstitution("https://collector.example.com:4318", r.services.url)
				r.addEnv("OTEL_BSP_SCHEDULE_DELAY=10")
			},
			steps: []step{{prefix: "OTEL_EXPORTER_OTLP_ENDPOINT", isServer: true, requestedPath: "traces"}},
		},
		"plugins/providers.md": {disclaimer: "nor the sign-in have been run against a live service", setUp: setUpProviders, steps: []step{
			{prefix: "export BUB_MODEL", checkCommand: "bub config model", outputPattern: "anthropic:claude"},
			{prefix: "bub run", outputPattern: answer},
			{prefix: "BUB_MODEL=vllm", outputPattern: answer},
			{prefix: "bub login openai", skipReason: "it opens a browser", rewriteCommand: appendFlags("--no-browser"), stdin: "a-code\n", outputPattern: "Signed in to the account ada"},
			{prefix: "BUB_MODEL=openai", outputPattern: answer},
		}},
	}
}

func TestEveryCommandInTheDocs(t *testing.T) {
	shown, pages := listPageCommands(t), listPages()
	for name := range shown {
		if _, ok := pages[name]; !ok {
			t.Errorf("docs/%s has commands that no test runs; give it steps here", name)
		}
	}
	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			commands := shown[name]
			if len(commands) != len(page.steps) {
				t.Fatalf("there are %d steps for these %d commands: %q", len(page.steps), len(commands), commands)
			}
			words := strings.Join(strings.Fields(readFile(t, checkout+"/docs/"+name)), " ")
			for i, s := range page.steps {
				if !strings.HasPrefix(commands[i].text, s.prefix) {
					t.Fatalf("step %d is for %q, but the page has %q", i+1, s.prefix, commands[i].text)
				}
				if s.skipReason != "" && (page.disclaimer == "" || !strings.Contains(words, page.disclaimer)) {
					t.Errorf("the page does not say that %q is not run", s.prefix)
				}
			}

			r := newPageRunner(t)
			r.requirePrograms("bash")
			if page.setUp != nil {
				page.setUp(r)
			}
			for i, s := range page.steps {
				r.runStep(s, commands[i])
			}
		})
	}
}
