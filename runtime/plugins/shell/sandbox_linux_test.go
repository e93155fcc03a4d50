package shell_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/internal/sandbox"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/shell"
	"github.com/bubgen/bubgen/runtime/skill"
)

// skipOutsideCI skips the test if err is not nil, and fails it in CI.
func skipOutsideCI(t *testing.T, err error) {
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// newSandboxedSession returns a session whose user's home is home, and whose workspace is home/project.
func newSandboxedSession(t *testing.T, cfg shell.Config) (s testSession, home string) {
	backend, err := sandbox.Detect()
	skipOutsideCI(t, errors.Join(err, backend.NamespaceErr))
	home = t.TempDir()
	if err := os.Mkdir(home+"/project", 0o700); err != nil {
		t.Fatal(err)
	}
	return newSession(t, cfg, bubtest.Env("HOME", home), bubtest.Workspace(home+"/project")), home
}

func (s testSession) runAsOperator(cmd string) string {
	return formatResult(s.Bash(bub.WithOperatorCommand(s.Context(), true), s.state, shell.BashArgs{Cmd: cmd, TimeoutSeconds: 120}))
}

func (s testSession) assertSucceeds(result string) {
	s.Helper()
	if strings.HasPrefix(result, "error:") || strings.Contains(result, "The sandbox may") {
		s.Errorf("expected success, got %s", result)
	}
}

const sandboxNote = "[The sandbox may have caused this"

func TestSandboxConfinesOnlyTheModel(t *testing.T) {
	s, _ := newSandboxedSession(t, shell.Config{Network: true, WritePaths: []string{"~/out"}, HiddenPaths: []string{"~/private"}})
	s.assertSucceeds(s.runAsOperator("mkdir ~/.ssh ~/out ~/private && echo dummy | tee ~/.ssh/id ~/private/f .env"))
	for _, cmd := range []string{"cat ~/.ssh/id", "cat ~/private/f", "cat .env; true", "touch ~/new"} {
		if got := s.run(cmd); strings.Contains(got, "dummy") || !strings.Contains(got, sandboxNote) || !strings.Contains(got, "unsandboxed=true") {
			t.Errorf("%s: %s", cmd, got)
		}
	}
	s.assertSucceeds(s.run(`touch new ~/out/new && rm "$(mktemp)"`))
	s.assertContains(s.runAsOperator("cat ~/.ssh/id"), "dummy")
	s.assertContains(formatResult(s.Bash(t.Context(), s.state, shell.BashArgs{Cmd: "cat ~/.ssh/id", TimeoutSeconds: 120, Unsandboxed: true})), "dummy")
	if got := s.run("ls missing"); strings.Contains(got, sandboxNote) {
		t.Errorf("an unrelated failure is attributed to the sandbox: %s", got)
	}
}

func TestReadOnlySandbox(t *testing.T) {
	s, _ := newSandboxedSession(t, shell.Config{Sandbox: "read-only"})
	s.assertContains(s.run("touch new"), "allows writes only to $TMPDIR")
	s.assertSucceeds(s.run("ls && mktemp"))
}

func TestCredentialVariablesAreWithheldOrMasked(t *testing.T) {
	s := newSession(t, shell.Config{PassEnv: []string{"NPM_*"}}, bubtest.Env("GITHUB_TOKEN", "dummy-github"),
		bubtest.Env("DATABASE_URL", "postgres://app:dummy-password@db/app"), bubtest.Env("NPM_TOKEN", "dummy-npm"))
	if got := s.run("env"); strings.Contains(got, "dummy") || strings.Contains(got, "GITHUB_TOKEN") || strings.Contains(got, "DATABASE_URL") {
		t.Errorf("env = %s", got)
	}
	s.assertContains(s.run(`echo "$NPM_TOKEN ${#NPM_TOKEN}"`), "[secret] 9")
	s.assertContains(s.run(`: "${GITHUB_TOKEN?}"`), "add it to the setting shell.pass_env")
	s.assertContains(s.runAsOperator(`echo "$GITHUB_TOKEN ${#GITHUB_TOKEN}"`), "[secret] 12")
}

func TestUnsandboxedNeedsApprovalAndCanBeLocked(t *testing.T) {
	s, _ := newSandboxedSession(t, shell.Config{})
	for _, isUnsandboxed := range []bool{false, true} {
		if review, err := s.ReviewBash(shell.BashArgs{Unsandboxed: isUnsandboxed}); err != nil || (review.Reason != "") != isUnsandboxed ||
			(review.Scope == "unsandboxed") != isUnsandboxed {
			t.Errorf("unsandboxed=%t: got %q, %v", isUnsandboxed, review.Reason, err)
		}
	}
	locked := bubtest.Start(t, kernel.Distribution{Locked: []string{"shell.sandbox"}})
	p := shell.New(shell.Config{}, locked)
	s.assertContains(formatResult(p.Bash(t.Context(), s.state, shell.BashArgs{Cmd: "true", TimeoutSeconds: 120, Unsandboxed: true})), "locks shell.sandbox")
	tools := []bub.Tool{{Name: "bash", Schema: []byte(`{"properties":{"cmd":{},"unsandboxed":{}}}`)}}
	request := &bub.LLMRequest{Tools: tools}
	if _, err := p.BeforeLLMCall(request); err != nil || string(request.Tools[0].Schema) != `{"properties":{"cmd":{}}}` || !strings.Contains(string(tools[0].Schema), "unsandboxed") {
		t.Errorf("got %s, %v", request.Tools[0].Schema, err)
	}
}

func TestGitWorksInSandbox(t *testing.T) {
	s, home := newSandboxedSession(t, shell.Config{})
	s.assertSucceeds(s.runAsOperator(`git config --global user.name n && git config --global user.email n@example.com && git init -q ~/main && cd ~/main &&
		echo .env >.gitignore && echo API_TOKEN=dummy-committed >.env.test && git add -A && git commit -qm first &&
		git worktree add -q ~/project && echo KEY=dummy | tee .env ~/project/.env`))
	for _, workspace := range []string{home + "/project", home + "/main"} {
		s.state.Workspace = workspace
		s.assertSucceeds(s.run("date +%N >f && git add -A && git commit -qm second && git switch -qc new-$RANDOM && git gc -q"))
		s.assertContains(s.run("git config core.fsmonitor x"), sandboxNote)
		s.assertContains(s.run(`touch "$(git rev-parse --git-path hooks)/pre-commit"`), sandboxNote)
		s.assertContains(s.run("cat .env"), sandboxNote)
		s.assertContains(s.run("cat .env.test"), "API_TOKEN=[secret]")
	}
}

func TestGitCredentialsAreMasked(t *testing.T) {
	s, _ := newSandboxedSession(t, shell.Config{})
	s.assertSucceeds(s.runAsOperator(`git init -q && git remote add a https://ann:dummy-1234@example.com/a && git remote add b ssh://git@example.com/b &&
		git remote add c https://dummy_012345678901234567890123456789@example.com/c && git config http.extraheader 'AUTHORIZATION: basic dummy12345'`))
	got := s.run("git remote -v; git config --list --local") + s.runAsOperator("git remote -v")
	if strings.Contains(got, "dummy") || !strings.Contains(got, "https://[secret]@example.com/c") || !strings.Contains(got, "ssh://git@example.com/b") {
		t.Errorf("got %s", got)
	}
}

func TestDoctorWarnsIfWorkspaceContainsUserHome(t *testing.T) {
	inProject, home := newSandboxedSession(t, shell.Config{})
	inHome := shell.New(shell.Config{}, bubtest.NewHost(t, bubtest.Env("HOME", home), bubtest.Workspace(home)))
	for expected, p := range map[bool]*shell.Plugin{false: inProject.Plugin, true: inHome} {
		if got := fmt.Sprint(p.DiagnoseSetup()); strings.Contains(got, "contains your home directory") != expected {
			t.Errorf("got %s, expected the warning: %t", got, expected)
		}
	}
}

func TestSkillScriptWorksInSandbox(t *testing.T) {
	s, _ := newSandboxedSession(t, shell.Config{})
	dir, err := s.host.SkillDir(skill.Skill{Name: "s", Files: []skill.File{{Path: "run.sh", Data: "#!/bin/sh\necho done | tee out"}}})
	if got := s.run(filepath.Join(dir, "run.sh")); got != "done" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestToolchainsWorkInSandbox(t *testing.T) {
	if testing.Short() {
		t.Skip("runs three toolchains")
	}
	for program, cmd := range map[string]string{
		"go": `go mod init example.com/m && printf 'package m\nfunc F() {}\n' >m.go && go build && test -f ~/.cache/go-build/README`,
		"npm": `mkdir d && echo '{"name":"d","version":"1.0.0"}' >d/package.json && echo 1 >d/index.js && npm pack ./d && echo {} >package.json &&
			npm install --offline --no-audit ./d-1.0.0.tgz && node -e 'require("d")' && test "$(npm config get init-license)" = ISC-test`,
		"python3": `python3 -m venv --without-pip v && v/bin/python -c 'import multiprocessing, pty; multiprocessing.Lock(); pty.openpty()'`,
	} {
		t.Run(program, func(t *testing.T) {
			_, err := exec.LookPath(program)
			skipOutsideCI(t, err)
			s, _ := newSandboxedSession(t, shell.Config{Network: true})
			s.assertSucceeds(s.runAsOperator(`printf 'init-license=ISC-test\n//example.com/:_authToken=dummy\n' >~/.npmrc && touch ~/.netrc`))
			s.assertSucceeds(s.run(cmd))
			s.assertSucceeds(s.run(`! grep dummy "$NPM_CONFIG_USERCONFIG"`))
		})
	}
}
