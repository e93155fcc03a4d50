//go:build unix

package files_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/files"
	"github.com/bubgen/bubgen/runtime/skill"
)

func TestPathAuthorization(t *testing.T) {
	workspace, root, other := t.TempDir(), t.TempDir(), t.TempDir()
	d := newTestFixture(t, files.Config{Roots: []string{root}}, bubtest.Workspace(workspace), bubtest.Home(workspace+"/.acme"))
	userSkill := d.host.Settings().Getenv("HOME") + "/.agents/skills/pdf"
	d.createFile(userSkill+"/SKILL.md", "---\ndescription: d\n---\n")
	packed, err := d.host.SkillDir(skill.Skill{Name: "packed", Files: []skill.File{{Path: "f", Data: "text"}}})
	d.requireNoError(err)
	for _, name := range []string{
		"f", "dotfiles/acme.yml", "dotfiles/token", "secrets", ".env.example", "sub/.ENV", ".env.local", ".acme/tapes/t.jsonl", root + "/f", other + "/f", userSkill + "/f",
	} {
		d.createFile(name, "text")
	}
	for link, target := range map[string]string{
		"in": root + "/f", "out": other, "tapes": ".acme/tapes", ".env": "secrets", "dangling": other + "/new",
		".acme/config.yml": "../dotfiles/acme.yml", ".acme/wechat_token.json": "../dotfiles/token", userSkill + "/out": other + "/f",
	} {
		d.requireNoError(os.Symlink(target, d.resolvePath(link)))
	}
	d.requireNoError(syscall.Mkfifo(d.resolvePath("pipe"), 0o600))

	const outside, own, secret = "outside the workspace; an operator can add", "the agent's own files", "may contain secrets"
	for path, c := range map[string]struct{ read, write string }{
		"f": {"text", "wrote"}, "in": {"text", "wrote"}, ".env.example": {"text", "wrote"}, root + "/f": {"text", "wrote"},
		other + "/f": {outside, outside}, "../" + filepath.Base(other) + "/f": {outside, outside}, "out/f": {outside, outside}, "out/new/f": {outside, outside},
		"~/.profile": {outside, outside}, userSkill + "/out": {outside, outside},
		".acme/tapes/t.jsonl": {own, own}, "tapes/t.jsonl": {own, own}, ".acme/new": {own, own}, "dotfiles/acme.yml": {own, own}, "dotfiles/token": {own, own},
		".env": {secret, secret}, "secrets": {secret, secret}, "sub/.ENV": {secret, secret}, ".env.local": {secret, secret},
		"~/.agents/skills/pdf/f": {"text", "read only"}, packed + "/f": {"text", "read only"},
		"dangling": {"link target does not exist", "link target does not exist"}, "pipe": {"pipe or socket", "pipe or socket"},
	} {
		t.Run(path, func(t *testing.T) {
			d.T = t
			d.assertContains(d.callRead(path), c.read)
			d.assertContains(d.callWrite(path, "text"), c.write)
		})
	}
	if entries, _ := os.ReadDir(other); len(entries) != 1 {
		t.Errorf("written outside: %v", entries)
	}
	if _, err := os.Readlink(d.resolvePath("in")); err != nil {
		t.Errorf("a write replaced the link: %v", err)
	}
}

func TestWriteCannotCreateHome(t *testing.T) {
	workspace := t.TempDir()
	d := newTestFixture(t, files.Config{}, bubtest.Workspace(workspace), bubtest.Home(workspace+"/.acme"))
	d.requireNoError(os.RemoveAll(d.host.Home()))
	d.assertContains(d.callWrite(".acme/config.yml", "model: x"), "the agent's own files")
}

func TestWorkspaceInsideHomeIsWritable(t *testing.T) {
	home := t.TempDir()
	if err := os.Mkdir(home+"/work", 0o700); err != nil {
		t.Fatal(err)
	}
	d := newTestFixture(t, files.Config{}, bubtest.Workspace(home+"/work"), bubtest.Home(home))
	d.assertContains(d.callWrite("f", ""), "wrote")
	d.assertContains(d.callWrite("../config.yml", ""), "the agent's own files")
}

func TestEditIsAtomicAndPreservesMode(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("run.sh", "old")
	d.requireNoError(os.Chmod(d.resolvePath("run.sh"), 0o751))
	reader, err := os.Open(d.resolvePath("run.sh"))
	d.requireNoError(err)
	defer reader.Close()
	d.assertContains(d.callEdit("run.sh", "old", "new", 0), "edited")
	seen, _ := io.ReadAll(reader)
	if info, _ := os.Stat(d.resolvePath("run.sh")); info.Mode() != 0o751 || string(seen) != "old" {
		t.Errorf("mode %v; an earlier reader saw %q", info.Mode(), seen)
	}
	d.requireNoError(os.Chmod(d.resolvePath("run.sh"), 0o444))
	d.assertContains(d.callWrite("run.sh", ""), "is read only")
}

func TestCredentialsInWorkspaceAreHidden(t *testing.T) {
	home := t.TempDir()
	d := newTestFixture(t, files.Config{}, bubtest.Workspace(home), bubtest.Env("HOME", home), bubtest.Env("CODEX_HOME", home+"/codex"))
	for _, name := range []string{".ssh/id_ed25519", "dotfiles/key", ".config/gh/hosts.yml", "codex/auth.json"} {
		d.createFile(name, "dummy")
	}
	d.requireNoError(os.Symlink("../dotfiles/key", d.resolvePath(".ssh/id_rsa")))
	d.requireNoError(os.Symlink(".ssh", d.resolvePath("keys")))
	for _, path := range []string{".ssh", ".ssh/id_ed25519", ".ssh/new", "keys/id_ed25519", "dotfiles/key", "~/.config/gh/hosts.yml", "codex/auth.json", ".aws/config"} {
		d.assertContains(d.callRead(path), "holds credentials")
		d.assertContains(d.callWrite(path, "x"), "holds credentials")
	}
	d.assertContains(d.callWrite(".config/app.toml", "x"), "wrote")
}

func TestGuestReadsOnlySkillsByDefault(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("secrets.yaml", "dummy")
	d.createFile(".agents/skills/s/SKILL.md", "---\ndescription: d\n---\nsteps")
	d.requireNoError(os.Symlink(d.resolvePath("secrets.yaml"), d.resolvePath(".agents/skills/s/link")))
	d.state.Message.Operator = false
	for _, path := range []string{".", "secrets.yaml", ".agents/skills/s/link"} {
		d.assertContains(d.callRead(path), "unless the setting guest_tools names fs.read")
	}
	d.assertContains(d.callRead(".agents/skills/s/SKILL.md"), "steps")
}

func TestStartupFilesNeedApproval(t *testing.T) {
	home := t.TempDir()
	d := newTestFixture(t, files.Config{}, bubtest.Workspace(home), bubtest.Env("HOME", home))
	d.createFile(".git/config", "[core]\n")
	d.createFile("dotfiles/zshrc", "")
	d.requireNoError(os.Symlink("dotfiles/zshrc", d.resolvePath(".zshrc")))
	for path, expected := range map[string]bool{
		".git/config": true, ".GIT/hooks/pre-commit": true, "sub/.git": true, "~/.bashrc": true, "dotfiles/zshrc": true, ".vscode/tasks.json": true,
		".gitignore": false, ".github/README.md": false, "main.go": false,
	} {
		write, edit := d.plugin.ReviewWrite(t.Context(), d.state, files.WriteArgs{Path: path}), d.plugin.ReviewEdit(d.state, files.EditArgs{Path: path})
		if (write.Reason != "") != expected || edit.Reason != write.Reason {
			t.Errorf("%s: reasons %q and %q, expected approval: %t", path, write.Reason, edit.Reason, expected)
		}
	}
	d.createFile(".git/info/exclude", "a")
	d.requireNoError(os.Symlink(".git/info", d.resolvePath("link")))
	d.assertContains(d.callEdit("link/exclude", "a", "b", 0), "needs approval to change; pass that path")
}

func TestGuestCannotAccessHiddenFiles(t *testing.T) {
	d := newTestFixture(t, files.Config{}, bubtest.Setting("guest_tools", "bash,fs.*"))
	d.createFile(".ssh/id", "private")
	d.createFile("web/.npmrc", "private")
	d.createFile("web/a.b.txt", "public")
	d.createFile(".agents/skills/s/SKILL.md", "---\ndescription: d\n---\nsteps")
	d.requireNoError(os.Symlink(d.resolvePath(".ssh"), d.resolvePath("keys")))
	d.assertContains(d.callRead(".ssh/id"), "private")

	d.state.Message.Operator = false
	for _, path := range []string{".ssh", ".ssh/id", "keys/id", "web/.npmrc"} {
		d.assertContains(d.callRead(path), "only an operator's turn")
	}
	for _, path := range []string{".git/hooks/pre-commit", ".agents/skills/s/SKILL.md"} {
		d.assertContains(d.callWrite(path, "x"), "only an operator's turn")
	}
	d.assertContains(d.callRead("."), "web/")
	d.assertContains(d.callRead("web/a.b.txt"), "public")
	d.assertContains(d.callRead(".agents/skills/s/SKILL.md"), "steps")
}
