//go:build linux

package manual_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/scripttest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// A pageRunner runs a page's commands in bash, with its own home and working directory.
type pageRunner struct {
	*testing.T
	home, dir, bin string
	env            []string
	// substitutions are pairs of text from a page, such as a host name, and its replacement.
	substitutions []string
	model         *modeltest.Server
	services      *fakeServices
}

func newPageRunner(t *testing.T) *pageRunner {
	r := &pageRunner{T: t, home: t.TempDir(), dir: t.TempDir(), bin: t.TempDir(), model: modeltest.Start(t), services: startServices(t)}
	r.model.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return modeltest.TextReply(answer) })
	proxy := startFailingProxy(t)
	r.addEnv("HOME="+r.home, "PATH="+r.bin+":"+os.Getenv("PATH"),
		"HTTPS_PROXY="+proxy, "HTTP_PROXY="+proxy, "http_proxy="+proxy, "NO_PROXY=127.0.0.1")
	return r
}

// answer is the model's response to every request.
const answer = "Two files: …"

func (r *pageRunner) addEnv(variables ...string) { r.env = append(r.env, variables...) }

func (r *pageRunner) addSubstitution(example, replacement string) {
	r.substitutions = append(r.substitutions, example, replacement)
}

func (r *pageRunner) installBinary(name, binary string) {
	requireNoError(r.T, os.Symlink(binary, filepath.Join(r.bin, name)))
}

func (r *pageRunner) writeFile(name, text string) {
	requireNoError(r.T, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

// requirePrograms skips the test if one of programs is missing, or fails it if CI is set.
func (r *pageRunner) requirePrograms(programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			r.Fatal(err)
		} else if err != nil {
			r.Skip(err)
		}
	}
}

// useModel points the agent whose variables start with prefix at the loopback model.
func (r *pageRunner) useModel(prefix string) {
	r.addEnv(prefix+"_MODEL=openai:gpt-5", prefix+"_API_KEY=sk-for-the-manual", prefix+"_API_BASE="+r.model.URL)
}

func (r *pageRunner) installAcme() {
	r.installBinary("acme", agenttest.BuildManifest(r, "name = 'acme'\nextends = 'bub'\nplugins = ['mcp', 'otel', 'webhook', 'wechat']\n"))
	r.useModel("ACME")
}

// installBubgen installs bubgen, and gives the go command this machine's caches and module proxy.
func (r *pageRunner) installBubgen() {
	r.installBinary("bubgen", agenttest.BuildBubgen(r))
	for _, variable := range scripttest.GoEnv(r) {
		r.addEnv(variable)
		// If the machine has its own HTTP proxy, GoEnv has replaced the failing proxy with it.
		if list, ok := strings.CutPrefix(variable, "GOPROXY="); ok && os.Getenv("HTTPS_PROXY")+os.Getenv("https_proxy") == "" {
			r.addEnv("NO_PROXY=127.0.0.1," + strings.Join(regexp.MustCompile(`[\w-]+(\.[\w-]+)+`).FindAllString(list, -1), ","))
		}
	}
	r.addEnv("GOSUMDB=off") // A project's go.sum starts as the SDK's.
}

func (r *pageRunner) newBashCommand(script string, out *bubtest.Buffer) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	r.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c", strings.NewReplacer(r.substitutions...).Replace(script))
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.dir, r.env, out, out, 10*time.Second
	return cmd
}

// run runs line, requires success, and returns its output. Variables that it exports persist for later commands.
func (r *pageRunner) run(line, stdin string) string {
	r.Helper()
	var out bubtest.Buffer
	saved := filepath.Join(r.bin, "environment")
	cmd := r.newBashCommand(line+"\nenv -0 >'"+saved+"'", &out)
	cmd.Stdin = strings.NewReader(stdin)
	if err := cmd.Run(); err != nil {
		r.Fatalf("%s: %v\n%s", line, err, &out)
	}
	r.env = strings.Split(strings.TrimSuffix(readFile(r.T, saved), "\x00"), "\x00")
	return out.String()
}

// startServer starts a command that runs until stopped, and waits until ready returns true. stop, which also runs
// at cleanup, sends SIGTERM and requires a zero exit status.
func (r *pageRunner) startServer(line string, ready func(output string) bool) (output string, stop func()) {
	r.Helper()
	var out bubtest.Buffer
	cmd := r.newBashCommand("exec env "+line, &out)
	requireNoError(r.T, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	stop = func() {
		if ended == nil {
			return
		}
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
		if err := <-ended; err != nil || r.Failed() {
			r.Errorf("%s ended with %v:\n%s", line, err, &out)
		}
		ended = nil
	}
	r.Cleanup(stop)
	bubtest.WaitUntil(r, line, func() bool { return len(ended) > 0 || ready(out.String()) })
	if len(ended) > 0 {
		r.Fatalf("%s ended by itself", line)
	}
	return out.String(), stop
}

// runStep runs c and checks its result against s.
func (r *pageRunner) runStep(s step, c command) {
	r.Helper()
	if s.skipReason != "" {
		r.Logf("%s: not run as it is, since %s", c.text, s.skipReason)
		if s.rewriteCommand == nil {
			return
		}
		c = command{text: s.rewriteCommand(c.text)}
	}
	r.services.clearPaths()
	expected := regexp.MustCompile(s.outputPattern)
	isSatisfied := func(output string) bool {
		return expected.MatchString(output) && r.services.wasRequested(s.requestedPath)
	}
	if line, background := strings.CutSuffix(c.text, " &"); s.isServer {
		output, stop := r.startServer(line, isSatisfied)
		if addr := regexp.MustCompile(`listening.* addr=(\S+)`).FindStringSubmatch(output); addr != nil {
			r.addSubstitution("127.0.0.1:8787", addr[1])
		}
		if !background {
			stop()
		}
		return
	}

	output := r.run(c.text, s.stdin)
	if s.checkCommand != "" {
		output += r.run(s.checkCommand, "")
	}
	if !isSatisfied(output) {
		r.Errorf("%s should print %q and reach %q; it printed:\n%s", c.text, s.outputPattern, s.requestedPath, output)
	}
	for line := range strings.Lines(c.expectedOutput) {
		if !strings.Contains(output, strings.TrimSpace(line)) {
			r.Errorf("%s did not print %q, but:\n%s", c.text, line, output)
		}
	}
}
