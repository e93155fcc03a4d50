//go:build linux

package manual_test

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
)

// skipTheRest ends one answer to onboard, and leaves the later questions empty.
const skipTheRest = "\n\n\n\n\n\n\n\n"

func getTestBinary(r *pageRunner) string {
	path, err := os.Executable()
	requireNoError(r.T, err)
	return path
}

// installOnPostgres returns the URL of an empty database, for an agent that has acme's variables.
func installOnPostgres(r *pageRunner) string {
	url := pgtest.Start(r).URL()
	r.installBinary("acme-on-postgres", agenttest.BuildManifest(r, "name = 'acme-on-postgres'\nnamespace = 'acme'\nplugins = ['agent', 'openai', 'postgres']\n"))
	r.useModel("ACME")
	return url
}

func setUpCommands(r *pageRunner) {
	r.requirePrograms("git")
	r.addEnv("ACME_POSTGRES_URL=" + installOnPostgres(r))
	r.installAcme()
	r.writeFile("answers.txt", "openai:filed"+skipTheRest)
	r.run("git init -q; echo first >notes; git add notes; echo second >>notes", "")
	r.run("acme run --session-id telegram:42 'from a chat'", "")
	r.run("acme chat", "from the terminal\n")
}

func setUpTelegram(r *pageRunner) {
	r.installAcme()
	r.addEnv("ACME_TELEGRAM_TOKEN=1:token-of-the-bot", "ACME_TELEGRAM_ALLOW_USERS=42", "ACME_TELEGRAM_API_BASE="+r.services.url)
}

func setUpBub(r *pageRunner) {
	r.installBinary("bub", agenttest.Build(r, "bub"))
	r.useModel("BUB")
}

func setUpProviders(r *pageRunner) {
	r.installBinary("bub", agenttest.Build(r, "bub"))
	r.addSubstitution("http://localhost:8000/v1", r.model.BaseURL("vllm"))
	r.addEnv("ANTHROPIC_BASE_URL="+r.model.URL,
		"BUB_OPENAI_LOGIN_BASE="+r.services.url, "BUB_OPENAI_SUBSCRIPTION_BASE="+r.model.BaseURL("chatgpt"))
}

func setUpCodex(r *pageRunner) {
	r.installBubgen()
	r.installBinary("codex", getTestBinary(r))
	r.writeFile("bub.toml", regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(readFile(r.T, checkout+"/docs/plugins/codex.md"))[1])
}

// setUpEye starts a private X server for r.
func setUpEye(r *pageRunner) {
	r.requirePrograms("ffmpeg", "Xvfb")
	r.installBubgen()
	r.useModel("VISUAL_BASE")
	number := regexp.MustCompile(`(?m)^(\d+)\n`)
	printed, _ := r.startServer("Xvfb -displayfd 1 -nolisten tcp -screen 0 320x240x24", number.MatchString)
	r.addEnv("DISPLAY=:" + number.FindStringSubmatch(printed)[1])
}

func setUpRelease(r *pageRunner) {
	r.requirePrograms("skopeo")
	r.installBubgen()
	r.writeFile("bub.toml", "name = 'acme'\nversion = '1.4.0'\nplugins = ['echo']\nbuild.targets = ['linux/"+runtime.GOARCH+"']\n")

	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	r.Cleanup(server.Close)
	host := strings.TrimPrefix(server.URL, "http://")
	r.addSubstitution("registry.example.com", host)
	r.addSubstitution("debian:13-slim", host+"/team/acme:v1.4.0") // The page has pushed it by then.
	r.writeFile("registries.conf", "[[registry]]\nlocation = '"+host+"'\ninsecure = true\n")
	r.run("mkdir -p ~/.config/containers && mv registries.conf ~/.config/containers", "")
	r.addEnv("DOCKER_HOST=unix://" + r.home + "/no-engine")
}
