package edit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/bubgen/bubgen/gen/buildcache"
	"github.com/bubgen/bubgen/gen/catalog"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/scaffold"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// CreatePlugin scaffolds plugin in plugins/NAME and a scenario for it, lists it, and generates the code.
// It returns the scaffolded files.
func (e *Editor) CreatePlugin(ctx context.Context, plugin scaffold.Plugin) (_ []string, err error) {
	if plugin.IsEmpty() {
		plugin.Hooks = []string{scaffold.DefaultHook}
	}
	var hooks catalog.Hooks
	if len(plugin.Hooks) > 0 {
		if hooks, err = e.project.ListHooks(ctx); err != nil {
			return nil, err
		}
	}
	entry, _ := e.parseEntry("./plugins/" + plugin.Name)
	set, err := plugin.RenderFiles(entry.Dir, hooks)
	if err != nil {
		return nil, err
	}
	test := scaffold.Scenario{Name: plugin.Name, Manifest: e.original}
	if len(plugin.Tools) > 0 {
		test.Tool = plugin.Tools[0]
	}
	testFiles, err := test.RenderFiles(e.options.Dir)
	if err != nil {
		return nil, err
	}
	maps.Copy(set, testFiles)
	if err := errors.Join(e.addEntry(entry), e.project.Workspace.WriteFiles(set)); err != nil {
		return nil, err
	}
	if plugin.Module != "" {
		if _, err := installSDK(ctx, e.options, e.project.Workspace, entry.Dir); err != nil {
			return nil, err
		}
	}
	return set.Paths(), e.saveScaffold(ctx)
}

// CreateSkill scaffolds skills/NAME, lists it if necessary, and generates the code. It returns the scaffolded files.
func (e *Editor) CreateSkill(ctx context.Context, name string) ([]string, error) {
	dir := filepath.Join(e.options.Dir, "skills", name)
	set, err := scaffold.RenderSkillFiles(dir)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(e.original.Skills, func(listed manifest.StringValue) bool { _, ok := files.RelWithin(listed.Text, dir); return ok }) {
		entry := filepath.Dir(dir)
		if filesystem.Exists(entry) { // It may contain skills that are deliberately unlisted.
			entry = dir
		}
		if err := e.draft.Append("skills", manifest.FormatPathEntry(e.options.Dir, entry)); err != nil {
			return nil, err
		}
	}
	if err := e.project.Workspace.WriteFiles(set); err != nil {
		return nil, err
	}
	return set.Paths(), e.saveScaffold(ctx)
}

// CreateScenario scaffolds tests/NAME.toml, and returns its path.
func (e *Editor) CreateScenario(name string) ([]string, error) {
	set, err := scaffold.Scenario{Name: name, Manifest: e.original}.RenderFiles(e.options.Dir)
	if err != nil {
		return nil, err
	}
	if len(set) == 0 {
		return nil, fmt.Errorf("the scenario %s already exists, and bubgen does not overwrite files; choose another name", name)
	}
	_, err = set.Apply()
	return set.Paths(), err
}

// saveScaffold calls saveChange after scaffolded files have been written.
func (e *Editor) saveScaffold(ctx context.Context) error {
	time.Sleep(buildcache.MaxClockSkew) // Otherwise those files count as modified during the analysis, which is then not cached.
	_, err := e.saveChange(ctx, saveOptions{allowExistingErrors: true, adjustModule: func(m *project.ModuleResult) {
		m.IsIncomplete = true // vendor/ lacks the imports of the new test, which the analysis does not load.
	}})
	return err
}
