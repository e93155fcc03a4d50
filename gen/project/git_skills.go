package project

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/gen/gitskill"
	"github.com/bubgen/bubgen/gen/lockfile"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
)

// assignGitSkillDirs points each git entry of mf.Skills to its copy in the module at root.
// It makes the path of a local repository relative to root, so that it has one meaning in the lock file.
func assignGitSkillDirs(mf *manifest.Manifest, root string) {
	for i := range mf.GitSkills {
		entry := &mf.GitSkills[i]
		if manifest.IsPath(entry.Git) && !filepath.IsAbs(entry.Git) {
			entry.Git = manifest.FormatPathEntry(root, filepath.Join(filepath.Dir(entry.Pos.File), entry.Git))
		}
		index := slices.IndexFunc(mf.Skills, func(dir manifest.StringValue) bool { return dir.Pos == entry.Pos })
		mf.Skills[index].Text = gitskill.GetCopyDir(root, entry.GitSource)
	}
}

// syncGitSkills sets m.GitSkills and their pins, and reports whether it found no error.
func (p *Project) syncGitSkills(ctx context.Context, m *ModuleResult) bool {
	var entries []manifest.GitSkill
	for _, b := range m.brands {
		entries = append(entries, b.Manifest.GitSkills...)
	}
	if entries == nil {
		return true
	}
	syncer := gitskill.Syncer{Root: m.Module.Root, Lock: m.storedLock, Fetch: func(ctx context.Context, source manifest.GitSource) (gitskill.Checkout, error) {
		defer p.options.StartStep("fetching " + source.String())()
		return gitskill.Fetch(ctx, m.Module.Root, p.options.Env, source)
	}}
	isValid := true
	m.skills, m.GitSkills = new(pack.SourceCache), nil // The previous cache may have read an outdated copy.
	for _, group := range groupBy(entries, func(entry manifest.GitSkill) string { return entry.String() }) {
		state, problems := syncer.SyncSkill(ctx, group[0], p.ShouldUpdateSkill != nil && p.ShouldUpdateSkill(group[0].GitSource))
		if !problems.HasErrors() {
			problems.AddError(group[0].Pos, p.preloadSkills(m, state, group))
		}
		m.brands.addDiagnostics(problems)
		isValid = isValid && !problems.HasErrors()
		m.GitSkills = append(m.GitSkills, state)
		m.lock.Skills = append(slices.DeleteFunc(m.lock.Skills, func(pin lockfile.Skill) bool { return pin.GitSource == state.GitSource }), state.Skill)
	}
	return isValid
}

// preloadSkills makes m read entries from a checkout in the cache directory if the project's copy does not match state yet.
func (p *Project) preloadSkills(m *ModuleResult, state gitskill.State, entries []manifest.GitSkill) error {
	if state.Tree.ListChanges(state.Previous) == nil {
		return nil
	}
	sum := sha256.Sum256([]byte(state.Digest))
	dir := filepath.Join(p.options.CacheDir, "skills", fmt.Sprintf("%x", sum[:12]), gitskill.GetName(state.GitSource))
	existing, err := gitskill.ReadTree(dir)
	if err == nil {
		_, err = state.Tree.PlanWrites(dir, existing).Apply()
	}
	for _, entry := range entries {
		m.skills.ReadDir(dir, entry.Pos)
	}
	return err
}

// planGitSkillChanges adds the copies of m.GitSkills to m.Changes, and removes the pins and copies that no manifest lists.
func (m *ModuleResult) planGitSkillChanges() error {
	if len(m.lock.Skills) == 0 {
		return nil
	}
	root := m.Module.Root
	unused := slices.Clone(m.lock.Skills)
	for _, state := range m.GitSkills {
		maps.Copy(m.Changes, state.Tree.PlanWrites(gitskill.GetCopyDir(root, state.GitSource), state.Previous))
		unused = slices.DeleteFunc(unused, func(pin lockfile.Skill) bool { return pin == state.Skill })
	}
	for _, pin := range m.omitPinsOfOtherManifests(unused) {
		dir := gitskill.GetCopyDir(root, pin.GitSource)
		existing, err := gitskill.ReadTree(dir)
		if err != nil {
			return err
		}
		maps.Copy(m.Changes, gitskill.Tree{}.PlanWrites(dir, existing))
		m.lock.Skills = slices.DeleteFunc(m.lock.Skills, func(other lockfile.Skill) bool { return other == pin })
	}
	maps.Copy(m.Changes, gitskill.ListControlFiles(root, len(m.lock.Skills) > 0).FilterChanged())
	return nil
}

// omitPinsOfOtherManifests returns the pins that no manifest in the module can need, apart from those of m's brands.
func (m *ModuleResult) omitPinsOfOtherManifests(pins []lockfile.Skill) []lockfile.Skill {
	if len(pins) == 0 || m.brands.hasErrors() {
		return nil
	}
	var loaded, candidates []string
	for _, b := range m.brands {
		loaded = slices.Concat(loaded, []string{b.Manifest.File}, b.Manifest.Extends)
	}
	found, _ := manifest.FindRecursive(m.Module.Root) // Open has just read the root.
	for _, file := range append(found, m.brands[0].Manifest.File) {
		siblings, _ := filepath.Glob(filepath.Join(filepath.Dir(file), "*.toml")) // A manifest can have any name.
		candidates = slices.Concat(candidates, siblings, []string{file})
	}
	for _, file := range sortUnique(candidates) {
		if slices.Contains(loaded, file) {
			continue
		}
		other, _ := manifest.Load(file) // Its own build reports its diagnostics.
		if other.Incomplete || other.UnresolvedBase != "" {
			return nil
		}
		assignGitSkillDirs(other, m.Module.Root)
		pins = slices.DeleteFunc(pins, func(pin lockfile.Skill) bool {
			return slices.ContainsFunc(other.GitSkills, func(entry manifest.GitSkill) bool { return entry.GitSource == pin.GitSource })
		})
	}
	return pins
}
