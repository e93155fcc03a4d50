package gitskill

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/lockfile"
	"github.com/bubgen/bubgen/gen/manifest"
)

// A Syncer compares the copies in the module at Root with their pins in Lock.
type Syncer struct {
	Root string
	Lock lockfile.Stored
	// Fetch is the function [Fetch] with its directory and environment.
	Fetch func(context.Context, manifest.GitSource) (Checkout, error)
}

// A State is a git skill as it will be once the project is generated.
type State struct {
	lockfile.Skill
	// PreviousCommit is the commit in the lock file, or "".
	PreviousCommit string
	// Tree is the expected content of the copy, and Previous its content on disk.
	Tree, Previous Tree
}

// SyncSkill returns entry's state. It fetches the ref if entry has no pin or shouldUpdate is true,
// and the pinned commit if the copy is missing. The state is invalid if there is an error.
func (s Syncer) SyncSkill(ctx context.Context, entry manifest.GitSkill, shouldUpdate bool) (state State, problems diag.List) {
	dir := GetCopyDir(s.Root, entry.GitSource)
	relativeDir, _ := files.RelWithin(s.Root, dir)
	state.GitSource = entry.GitSource
	if i := s.Lock.FindSkill(entry.GitSource); i >= 0 {
		state.Skill, state.PreviousCommit = s.Lock.Skills[i], s.Lock.Skills[i].Commit
	}
	isPinned := state.PreviousCommit != ""
	matchesPin := func(tree Tree, description, fix string) bool {
		digest, err := tree.ComputeDigest()
		if problems.AddError(entry.Pos, err); err == nil && digest != state.Digest {
			problems.Errorf(diag.SkillDigestMismatch, entry.Pos, "%s has the digest %s, which differs from %s", description, digest, lockfile.FileName).
				Notef(s.Lock.FindString(state.Digest), "the pinned digest is here").Fix = fix
		}
		return !problems.HasErrors()
	}

	var err error
	if state.Previous, err = ReadTree(dir); err != nil {
		problems.AddError(entry.Pos, err)
		return state, problems
	}
	if state.Tree = state.Previous; isPinned && len(state.Previous) > 0 {
		fix := "restore the copy and the lock file from version control, or delete " + relativeDir + " and run bubgen generate\nto edit the skill, move it to a directory of your own, and list that"
		if !matchesPin(state.Previous, "the copy in "+relativeDir, fix) || !shouldUpdate {
			return state, problems
		}
	}

	source, isRestoring := entry.GitSource, isPinned && !shouldUpdate
	if isRestoring {
		source.Ref = state.Commit
	}
	checkout, err := s.Fetch(ctx, source)
	if err != nil {
		return state, describeFetchError(err, entry, isRestoring)
	}
	if state.Tree = checkout.Tree; isRestoring {
		matchesPin(checkout.Tree, fmt.Sprintf("commit %.12s", state.Commit), "restore the lock file from version control, or review the skill and run: bubgen update "+GetName(source))
		return state, problems
	}
	if checkout.Omitted != nil {
		problems.Warnf(diag.OmittedSkillFile, entry.Pos, "symbolic links, submodules and Git LFS files are not copied from git: %q", strings.Join(checkout.Omitted, ", ")).
			Fixf("if the skill needs them, list a repository or directory that has regular files there")
	}
	state.Commit = checkout.Commit
	state.Digest, err = checkout.Tree.ComputeDigest()
	problems.AddError(entry.Pos, err)
	return state, problems
}

func describeFetchError(err error, entry manifest.GitSkill, isRestoring bool) (problems diag.List) {
	code, fix := diag.InvalidGitSkill, "set path to a skill's directory, or to a directory of skills"
	switch {
	case errors.Is(err, ErrUnreachable):
		code, fix = diag.UnreachableRepository, "check the URL, the network and your git credentials: git ls-remote must be able to read it"
	case errors.Is(err, ErrUnknownRef) && isRestoring:
		code, fix = diag.UnknownGitRef, "restore "+CopiesDir+" from version control, or pin the ref's current commit with: bubgen update "+GetName(entry.GitSource)
	case errors.Is(err, ErrUnknownRef):
		code, fix = diag.UnknownGitRef, "set ref to one of the names that git ls-remote lists, or to a commit hash"
	}
	problems.Errorf(code, entry.Pos, "%v", err).Fix = fix
	return problems
}
