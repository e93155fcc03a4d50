package gitskill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

// The causes of a failed [Fetch], other than an invalid tree.
var (
	ErrUnreachable = errors.New("cannot read the repository")
	ErrUnknownRef  = errors.New("the repository has no tag, branch or commit")
)

// A Checkout is the skills of a source at one commit.
type Checkout struct {
	Commit string
	Tree   Tree
	// Omitted are the paths of the skills' symbolic links, submodules and Git LFS files.
	Omitted []string
}

// Fetch downloads source with the user's git, which runs in dir with env. It reads blobs
// from a temporary bare repository, so no filter, hook or line-ending conversion applies.
func Fetch(ctx context.Context, dir string, env []string, source manifest.GitSource) (Checkout, error) {
	gitDir, err := os.MkdirTemp("", "bubgen-git-")
	if err != nil {
		return Checkout{}, err
	}
	defer os.RemoveAll(gitDir)
	// A git hook sets these variables to the project's own repository.
	env = slices.DeleteFunc(slices.Clone(env), regexp.MustCompile(`^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|SHALLOW_FILE|QUARANTINE_PATH|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)=`).MatchString)
	r := repository{dir, append(env, "GIT_DIR="+gitDir, "GIT_TERMINAL_PROMPT="+gocmd.Getenv(env, "GIT_TERMINAL_PROMPT", "0"))}
	if _, err := r.runGit(ctx, "", "init", "--bare", "--template="); err != nil {
		return Checkout{}, fmt.Errorf("%w %s: %w", ErrUnreachable, source.Git, err)
	}
	commit, err := r.fetchCommit(ctx, source.Git, source.Ref)
	if err != nil {
		return Checkout{}, err
	}
	return r.readSkills(ctx, commit, source.Path)
}

// A repository runs git in dir. env selects the bare repository.
type repository struct {
	dir string
	env []string
}

func (r repository) runGit(ctx context.Context, stdin string, args ...string) ([]byte, error) {
	options := []string{"-c", "protocol.ext.allow=never", "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=" + os.DevNull, "--literal-pathspecs"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = r.dir, r.env, strings.NewReader(stdin), 2*time.Second
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		summary, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n\n")
		err = errors.New(summary)
	}
	return output, err
}

// fetchCommit fetches ref from url, and returns its commit hash.
func (r repository) fetchCommit(ctx context.Context, url, ref string) (string, error) {
	revision := "FETCH_HEAD"
	if _, fetchErr := r.runGit(ctx, "", "fetch", "--quiet", "--no-tags", "--depth=1", "--", url, ref); fetchErr != nil {
		matches, err := r.runGit(ctx, "", "ls-remote", "--", url, ref)
		isHash := regexp.MustCompile(`^[0-9a-f]{7,40}$`).MatchString(ref)
		switch {
		case err != nil:
		case len(matches) > 0: // The server may not support shallow fetches.
			_, err = r.runGit(ctx, "", "fetch", "--quiet", "--no-tags", "--", url, ref)
		case isHash: // No server resolves an abbreviated hash, and some serve only the tips of refs.
			_, err = r.runGit(ctx, "", "fetch", "--quiet", "--tags", "--", url, "refs/heads/*:refs/remotes/origin/*")
			revision = ref
		default:
			return "", fmt.Errorf("%w %s", ErrUnknownRef, ref)
		}
		if err != nil {
			return "", fmt.Errorf("%w %s: %w", ErrUnreachable, url, err)
		}
	}
	commit, err := r.runGit(ctx, "", "rev-parse", "--verify", revision+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%w %s", ErrUnknownRef, ref)
	}
	return strings.TrimSpace(string(commit)), nil
}
