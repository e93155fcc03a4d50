package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

// A benchProject is the directory and environment in which a benchmark runs commands.
type benchProject struct {
	*testing.B
	dir string
	env []string
}

func newBenchProject(b *testing.B) *benchProject {
	home := b.TempDir()
	env := append(os.Environ(), scripttest.GoEnv(b)...)
	return &benchProject{B: b, env: append(env, "HOME="+home, "USERPROFILE="+home, "XDG_CACHE_HOME="+home, "CGO_ENABLED=0")}
}

func (p *benchProject) newCommand(line string) *exec.Cmd {
	words := strings.Fields(line)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p *benchProject) timeCommands(lines ...string) time.Duration {
	start := time.Now()
	for _, line := range lines {
		if out, err := p.newCommand(line).CombinedOutput(); err != nil {
			p.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
	return time.Since(start)
}

// buildNewAgent creates and builds an agent with a unique name, and returns the elapsed time.
func (p *benchProject) buildNewAgent() time.Duration {
	p.dir = filepath.Join(p.TempDir(), fmt.Sprint("a", time.Now().UnixNano()))
	if err := os.Mkdir(p.dir, 0o777); err != nil {
		p.Fatal(err)
	}
	return p.timeCommands("bubgen init", "bubgen new plugin guard --hook BuildPrompt", "bubgen build")
}

// editPlugin makes the plugin's hook return a unique word, so that no cache has the result.
func (p *benchProject) editPlugin() (word string) {
	path := filepath.Join(p.dir, "plugins", "guard", "guard.go")
	text, err := os.ReadFile(path)
	word = fmt.Sprint("w", time.Now().UnixNano())
	head := text[:bytes.LastIndex(text, []byte("\treturn "))]
	if err == nil {
		err = os.WriteFile(path+"~", fmt.Appendf(head, "\t_ = hook.Skip\n\treturn bub.Text(%q), nil\n}\n", word), 0o666)
	}
	if err == nil {
		err = os.Rename(path+"~", path)
	}
	if err != nil {
		p.Fatal(err)
	}
	return word
}

// timeRelink measures the baseline: go build after editing one function body.
func (p *benchProject) timeRelink() time.Duration {
	p.editPlugin()
	return p.timeCommands("go build -trimpath -buildvcs=false -ldflags=-s -o baseline ./cmd/" + filepath.Base(p.dir))
}

// BenchmarkFirstBuild measures init, new plugin and build, as a multiple of timeRelink.
func BenchmarkFirstBuild(b *testing.B) {
	p := newBenchProject(b)
	p.buildNewAgent()
	var measured, baseline time.Duration
	for b.Loop() {
		measured += p.buildNewAgent()
		baseline += p.timeRelink()
	}
	b.ReportMetric(float64(measured)/float64(baseline), "relinks")
}

// BenchmarkWatch measures the time from saving a file to the restarted agent's reply, as a multiple of timeRelink.
func BenchmarkWatch(b *testing.B) {
	watched, plain := newBenchProject(b), newBenchProject(b)
	watched.buildNewAgent()
	plain.buildNewAgent()
	cmd := watched.newCommand("bubgen run --watch -- run hello")
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	lines := bufio.NewScanner(out)
	waitForLine := func(expected string) {
		for lines.Text() != expected {
			if !lines.Scan() {
				b.Fatalf("run --watch exited before printing %q", expected)
			}
		}
	}
	waitForLine("hello")

	var measured, baseline time.Duration
	for b.Loop() {
		baseline += plain.timeRelink()
		start := time.Now()
		waitForLine(watched.editPlugin())
		measured += time.Since(start)
	}
	b.ReportMetric(float64(measured)/float64(baseline), "relinks")
}
