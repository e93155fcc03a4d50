package scaffold

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/bubgen/bubgen/gen/emit"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/scenario"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// A Scenario describes a new scenario that passes with the plugins of Manifest.
type Scenario struct {
	Name     string
	Manifest *manifest.Manifest
	// Tool, if not empty, is a tool of a new plugin, which the scenario calls.
	Tool string
}

// CheckScenarioName returns an error if name is not a portable file name.
func CheckScenarioName(name string) error {
	if !regexp.MustCompile(`^[\pL\pN][\pL\pN_-]{0,63}$`).MatchString(name) {
		return fmt.Errorf("invalid scenario name %q; use up to 64 letters, digits, hyphens and underscores, without .toml", name)
	}
	return nil
}

// RenderFiles returns the scenario's file in the tests directory under dir, or no file if that exists.
func (s Scenario) RenderFiles(dir string) (files.Set, error) {
	file := filepath.Join(dir, scenario.DirName, s.Name+".toml")
	if filesystem.Exists(file) {
		return files.Set{}, nil
	}
	data := struct {
		Schema, Tool             string
		UsesModel, IsBaseUnknown bool
	}{
		Tool: s.Tool, IsBaseUnknown: s.Manifest.UnresolvedBase != "",
		UsesModel: slices.ContainsFunc(s.Manifest.Plugins, func(p manifest.Plugin) bool { return p.Package == manifest.BuiltinPackage("agent") }),
	}
	if name := s.Manifest.Name.Text; name != "" {
		data.Schema = path.Join("..", "cmd", name, emit.ScenarioSchemaName)
	}
	text, err := renderTemplate("scenario/scenario.toml", data, nil)
	return files.Set{file: text}, err
}

// renderFirstScenario returns the scenario of the new agent d.
func (d Distribution) renderFirstScenario() (files.Set, error) {
	m := &manifest.Manifest{UnresolvedBase: d.Extends}
	if slices.Contains(manifest.Distros(), d.Extends) {
		m, _ = manifest.Load(manifest.GetShippedPath(d.Extends))
	} else if filepath.IsAbs(d.Extends) {
		m, _ = manifest.Load(d.Extends) // The first build reports the base's errors.
	}
	m.Name.Text = d.DeriveName()
	return Scenario{Name: "hello", Manifest: m}.RenderFiles(d.Dir)
}
