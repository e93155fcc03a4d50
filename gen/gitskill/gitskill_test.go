package gitskill

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/lockfile"
	"github.com/bubgen/bubgen/gen/manifest"
)

// A testRepository is a git repository in a temporary directory.
type testRepository struct {
	*testing.T
	repository
}

func newTestRepository(t *testing.T) testRepository {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git is not installed")
	}
	r := testRepository{t, repository{t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ALLOW_PROTOCOL=file"}}}
	r.mustRunGit("init", "--initial-branch=main")
	return r
}

func (r testRepository) mustRunGit(args ...string) string {
	r.Helper()
	output, err := r.runGit(r.Context(), "", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	if err != nil {
		r.Fatal(err)
	}
	return strings.TrimSpace(string(output))
}

func writeTree(t *testing.T, dir string, tree Tree) {
	t.Helper()
	if _, err := tree.PlanWrites(dir, nil).Apply(); err != nil {
		t.Fatal(err)
	}
}

func (r testRepository) commitTree(tree Tree) (hash string) {
	r.Helper()
	writeTree(r.T, r.dir, tree)
	r.mustRunGit("add", "--force", ".")
	r.mustRunGit("commit", "-m", "change")
	return r.mustRunGit("rev-parse", "HEAD")
}

func (r testRepository) fetchSource(ctx context.Context, source manifest.GitSource) (Checkout, error) {
	return Fetch(ctx, r.dir, append(slices.Clip(r.env), "GIT_WORK_TREE="+r.dir, "GIT_OBJECT_DIRECTORY=missing"), source)
}

func TestFetchResolvesEachKindOfRef(t *testing.T) {
	r := newTestRepository(t)
	first := r.commitTree(Tree{"SKILL.md": []byte("1")})
	r.mustRunGit("tag", "-a", "-m", "release", "v1")
	second := r.commitTree(Tree{"SKILL.md": []byte("2")})
	for ref, expected := range map[string]string{"v1": first, first: first, first[:8]: first, "main": second, "HEAD": second} {
		if got, err := r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: ref, Path: "."}); err != nil || got.Commit != expected {
			t.Errorf("%s: got %s, %v; expected %s", ref, got.Commit, err, expected)
		}
	}
	for _, ref := range []string{"v2", strings.Repeat("0", 39) + "1", "$(touch${IFS}injected)"} {
		if _, err := r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: ref, Path: "."}); !errors.Is(err, ErrUnknownRef) {
			t.Errorf("%s: got %v, expected ErrUnknownRef", ref, err)
		}
	}
	for _, url := range []string{filepath.Join(r.dir, "missing"), "--upload-pack=touch injected"} {
		if _, err := r.fetchSource(t.Context(), manifest.GitSource{Git: url, Ref: "main", Path: "."}); !errors.Is(err, ErrUnreachable) {
			t.Errorf("%s: got %v, expected ErrUnreachable", url, err)
		}
	}
	if status := r.mustRunGit("status", "--short"); status != "" {
		t.Errorf("the working directory changed: %s", status)
	}
}

func TestFetchCopiesOnlyTheSkillsRegularFilesUnchanged(t *testing.T) {
	r := newTestRepository(t)
	expected := Tree{"SKILL.md": []byte("a\r\nb\n"), "empty": {}, "scripts/é x.bin": {0, '\n', 0xff}}
	writeTree(t, filepath.Join(r.dir, "all", "-p[d]f"), expected)
	hasLink := os.Symlink("../../README.md", filepath.Join(r.dir, "all", "-p[d]f", "link")) == nil
	r.commitTree(Tree{"README.md": {1}, "all/notes.md": {1}, "all/-p[d]f/.env": {1}, "all/-p[d]f/.gitignore": {'*'}, "all/-pdf/SKILL.md": {1}})

	got, err := r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: "main", Path: "all/-p[d]f"})
	if err != nil || got.Tree.ListChanges(expected) != nil || hasLink != slices.Equal(got.Omitted, []string{"link"}) {
		t.Errorf("got %q, omitting %q, %v", got.Tree, got.Omitted, err)
	}
	if got, err = r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: "main", Path: "."}); err != nil || len(got.Tree) != 4 {
		t.Errorf("got %q, %v; expected the files of both skills", slices.Collect(maps.Keys(got.Tree)), err)
	}
	for _, path := range []string{"missing", "README.md"} {
		if _, err = r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: "main", Path: path}); err == nil || !strings.Contains(err.Error(), "has no SKILL.md") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestSyncFollowsThePinUntilUpdated(t *testing.T) {
	r := newTestRepository(t)
	entry := manifest.GitSkill{Git: r.dir, Ref: "main", Path: "pdf"}
	syncer := Syncer{Root: t.TempDir(), Fetch: r.fetchSource}
	assertState := func(shouldUpdate bool, expectedCommit string, expectedCode diag.Code) State {
		t.Helper()
		state, problems := syncer.SyncSkill(t.Context(), entry, shouldUpdate)
		if problems == nil && (expectedCode != "" || state.Commit != expectedCommit) || problems != nil && (problems[0].Code != expectedCode || problems[0].Fix == "") {
			t.Fatalf("got %s, %v; expected %s%s", state.Commit, problems, expectedCommit, expectedCode)
		}
		return state
	}
	first := r.commitTree(Tree{"pdf/SKILL.md": {1}})
	pinned := assertState(false, first, "")
	second := r.commitTree(Tree{"pdf/SKILL.md": {2}})
	syncer.Lock.Skills = []lockfile.Skill{pinned.Skill}
	assertState(false, first, "")

	syncer.Lock.Skills[0].Commit = second
	assertState(false, "", diag.SkillDigestMismatch)
	syncer.Lock.Skills[0].Commit = strings.Repeat("1", 40)
	assertState(false, "", diag.UnknownGitRef)

	syncer.Lock.Skills[0].Commit = first
	dir := GetCopyDir(syncer.Root, entry.GitSource)
	writeTree(t, dir, pinned.Tree)
	if state := assertState(true, second, ""); !slices.Equal(state.Tree.ListChanges(state.Previous), []FileChange{{"changed", "SKILL.md"}}) {
		t.Errorf("got the changes %v", state.Tree.ListChanges(state.Previous))
	}
	syncer.Fetch = nil // The copy must suffice.
	writeTree(t, dir, Tree{".DS_Store": {1}})
	assertState(false, first, "")
	writeTree(t, dir, Tree{"added": {1}})
	assertState(false, "", diag.SkillDigestMismatch)
	assertState(true, "", diag.SkillDigestMismatch)
}

func TestCopyDirStaysInsideTheProject(t *testing.T) {
	for url, expected := range map[string]string{
		"https://example.com/a/pdf.git": "pdf", "git@example.com:pdf": "pdf", "../pdf/.git/": "pdf", "..": "skills", "/": "skills",
	} {
		dir := GetCopyDir("root", manifest.GitSource{Git: url, Path: "."})
		if _, isInside := files.RelWithin(filepath.Join("root", CopiesDir), dir); !isInside || filepath.Base(dir) != expected {
			t.Errorf("%s: got %s, expected a directory named %s", url, dir, expected)
		}
	}
}

func TestFetchAddsTheNearestLicenseToEachSkillWithoutOne(t *testing.T) {
	r := newTestRepository(t)
	r.commitTree(Tree{
		"LICENSE": {1}, "NOTICE": {1}, "README.md": {1},
		"all/pdf/SKILL.md": {0}, "all/pdf/NOTICE": {2}, "all/pdf/inner/SKILL.md": {0},
		"all/own/SKILL.md": {0}, "all/own/COPYING": {3},
		"all/group/LICENSE.txt": {4}, "all/group/csv/SKILL.md": {0},
	})
	for path, expected := range map[string]Tree{
		"all/pdf": {"SKILL.md": {0}, "inner/SKILL.md": {0}, "LICENSE": {1}, "NOTICE": {2}},
		"all": {
			"pdf/SKILL.md": {0}, "pdf/inner/SKILL.md": {0}, "pdf/LICENSE": {1}, "pdf/NOTICE": {2},
			"own/SKILL.md": {0}, "own/COPYING": {3}, "group/csv/SKILL.md": {0}, "group/csv/LICENSE.txt": {4},
		},
	} {
		if got, err := r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: "main", Path: path}); err != nil || got.Tree.ListChanges(expected) != nil {
			t.Errorf("%s: got the differences %v, %v", path, got.Tree.ListChanges(expected), err)
		}
	}
}

func TestFetchOmitsLFSPointers(t *testing.T) {
	r := newTestRepository(t)
	r.commitTree(Tree{"SKILL.md": {1}, "font.ttf": []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")})
	got, err := r.fetchSource(t.Context(), manifest.GitSource{Git: r.dir, Ref: "main", Path: "."})
	if err != nil || len(got.Tree) != 1 || !slices.Equal(got.Omitted, []string{"font.ttf"}) {
		t.Errorf("got %q, omitting %q, %v", got.Tree, got.Omitted, err)
	}
}
