//go:build unix

package protected

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/runtime/settings"
)

func TestClassify(t *testing.T) {
	t.Chdir(t.TempDir())
	root, err := os.Getwd()
	for _, name := range []string{"work/home/notes", "work/home/skills/f", "work/settings", "work/token", "work/secrets", "work/.env.local", "other/f"} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, nil, 0o600))
	}
	for link, target := range map[string]string{
		"work/home/config.yml": "../settings", "work/home/" + WeChatTokenFile: "../token", "work/.env": "secrets",
		"work/.env.sample": ".env.local", "work/out": "../other", "work/dangling": "missing",
	} {
		err = errors.Join(err, os.Symlink(target, link))
	}
	if err = errors.Join(err, os.Link("work/token", "work/hard-link")); err != nil {
		t.Fatal(err)
	}

	paths := NewPaths(root+"/work/home", root+"/work", settings.Load(settings.Options{Environ: []string{"HOME=" + root + "/user"}}))
	for name, expected := range map[string]Class{
		"work/new/f": Unprotected, "work/.envrc": Unprotected, "work/home/skills/f": Unprotected,
		"other/f": Outside, "work/out/f": Outside, "work/out/new": Outside,
		"work/home": AgentFile, "work/home/notes": AgentFile, "work/home/new": AgentFile,
		"work/settings": AgentFile, "work/token": AgentFile, "work/hard-link": AgentFile,
		"work/.env": EnvFile, "work/secrets": EnvFile, "work/sub/.ENV.prod": EnvFile, "work/.env.sample": EnvFile,
		"work/.env.example": EnvTemplate,
	} {
		if got, err := paths.Classify(filepath.Join(root, name), paths.Home+"/skills"); got.Class != expected || err != nil {
			t.Errorf("%s: got %+v, %v; expected class %d", name, got, err, expected)
		}
	}
	if _, err := paths.Classify(root + "/work/dangling"); !errors.Is(err, ErrDanglingLink) {
		t.Errorf("dangling link: got %v", err)
	}
	paths.Home = root + "/work/missing-home"
	if got, err := paths.Classify(root + "/work/Missing-Home/config.yml"); got.Class != AgentFile || err != nil {
		t.Errorf("file in a home that does not exist: got %+v, %v", got, err)
	}
}

func TestOpenFollowsNoLink(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if err := errors.Join(root.Mkdir("dir", 0o700), root.WriteFile("dir/f", nil, 0o600), root.Symlink("dir", "dir-link"), root.Symlink("f", "dir/link")); err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]error{".": nil, "dir/f": nil, "dir/link": errPathChanged, "dir-link/f": errPathChanged, "new/f": os.ErrNotExist} {
		f, err := OpenFile(root, name)
		if f.Close(); !errors.Is(err, expected) {
			t.Errorf("%s: got %v, expected %v", name, err, expected)
		}
	}
	if _, err := OpenParentDir(root, "dir-link/new/f", true); !errors.Is(err, errPathChanged) {
		t.Errorf("creating a directory through a link: got %v", err)
	}
}

func TestFindEnvFilesIncludesRepositoryRootAndUserHome(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{".env", "repo/.git", "repo/.env", "repo/.env.example", "repo/app/sub/.env.local", "user/.env"} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	got := Paths{Workspace: root + "/repo/app", UserHome: root + "/user"}.FindEnvFiles()
	if expected := []string{root + "/repo/.env", root + "/repo/app/sub/.env.local", root + "/user/.env"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
