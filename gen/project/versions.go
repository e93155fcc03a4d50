package project

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/resolve"
	"github.com/bubgen/bubgen/gen/workspace"
)

// downloadVersions runs go get with queries on m's stage, unless a brand has an error.
func (p *Project) downloadVersions(ctx context.Context, m *ModuleResult, queries []string) error {
	if m.brands.hasErrors() {
		return nil
	}
	stage, err := m.Module.GetOrCreateStage()
	if err != nil {
		return err
	}
	defer p.options.StartStep("downloading")()
	if err = stage.GetModules(ctx, queries); err == nil || ctx.Err() != nil {
		return err
	}
	if conflicts, ok := errors.AsType[diag.List](err); ok {
		m.brands.addDiagnostics(conflicts)
		return nil
	}
	if !checkGoVersion(m.brands, err.Error()) {
		return nil
	}
	return fmt.Errorf("%w\ncheck the path and the version; a private module requires GOPRIVATE and git credentials", err)
}

// checkLoad reports whether program can be planned. It adds a diagnostic for loadErr
// or, if the cause is an incompatible version of bubgen or Go, for that cause.
func checkLoad(ctx context.Context, module *workspace.Module, batch brandList, program *analyze.Program, loadErr error) bool {
	var messages []string
	if loadErr != nil {
		messages = append(messages, loadErr.Error())
	} else {
		if !checkBubgenVersion(module, batch, program) {
			return false
		}
		for _, pkg := range program.Plugins {
			if pkg.HasCompileErrors || pkg.MissingReason != "" {
				messages = append(messages, pkg.MissingReason)
			}
		}
	}
	if len(messages) == 0 {
		return true
	}
	if !checkGoVersion(batch, strings.Join(sortUnique(messages), "\n")) {
		return false
	}
	warnNewerToolchain(ctx, module, batch)
	diagnostics, hasPositions := errors.AsType[diag.List](loadErr)
	if loadErr != nil && !hasPositions {
		diagnostics.Errorf(diag.LoadFailed, diag.FileStart(module.ModFile()), "%v", loadErr).
			Fixf("the go command reported this error; check the network, GOPROXY and GOPRIVATE, and the lines of go.mod that it names")
	}
	batch.addDiagnostics(diagnostics)
	return loadErr == nil
}

// checkBubgenVersion adds an error for each plugin, or else dependency, that requires a newer bubgen. It returns true if there is none.
func checkBubgenVersion(module *workspace.Module, batch brandList, program *analyze.Program) bool {
	required := map[string]string{} // Module path to bubgen version.
	for path, goMod := range program.Modules() {
		if version := resolve.FindNewerRequirement(goMod); version != "" && path != module.Path {
			required[path] = version
		}
	}
	ok := true
	for _, b := range batch {
		for _, plugin := range b.Manifest.Plugins {
			if version := required[program.Plugins[plugin.Package].Module]; version != "" {
				ok = false
				b.Diagnostics.Errorf(diag.BubgenTooOld, plugin.Use.Pos, "%s requires bubgen %s (running %s)", plugin.Use.Text, version, bubgen.GetVersion()).
					Fixf("upgrade bubgen, or use an older version of the plugin")
			}
		}
	}
	if !ok {
		return false
	}
	if module.IsStaged() && len(required) == 0 { // A module that is required but not imported also raises the version.
		if version := resolve.FindNewerRequirement(module.NewLoadCommand(nil).ModFile); version != "" {
			required["a module"] = version
		}
	}
	var diagnostics diag.List
	for path, version := range required {
		diagnostics.Errorf(diag.BubgenTooOld, diag.FileStart(module.ModFile()), "%s, which a plugin depends on, requires bubgen %s (running %s)", path, version, bubgen.GetVersion()).
			Fixf("upgrade bubgen, or use an older version of that plugin")
	}
	batch.addDiagnostics(diagnostics)
	return diagnostics == nil
}

// checkGoVersion adds an error for each plugin whose module requires a newer Go
// according to goOutput, the go command's error output. It returns true if there is none.
func checkGoVersion(brands brandList, goOutput string) bool {
	ok := true
	for _, match := range regexp.MustCompile(`([^\s@]+)(?:@\S+)? requires go >= (\S+) \(running go ([^;)]+)`).FindAllStringSubmatch(goOutput, -1) {
		for _, b := range brands {
			for _, plugin := range b.Manifest.Plugins {
				if b.Module.MatchesModuleOf(match[1], plugin.Package) {
					ok = false
					b.Diagnostics.Errorf(diag.GoTooOld, plugin.Use.Pos, "%s requires Go %s (running Go %s)", plugin.Use.Text, match[2], match[3]).
						Fixf("upgrade Go, or use an older version of the plugin")
				}
			}
		}
	}
	return ok
}

// warnNewerToolchain warns if module's Go is newer than the one that bubgen was built with, so that bubgen may be
// unable to read its source and export data. It is not an error, since a load failure may have another cause.
func warnNewerToolchain(ctx context.Context, module *workspace.Module, batch brandList) {
	command := module.NewLoadCommand(nil)
	output, err := command.Run(ctx, slices.Concat([]string{"env"}, command.ModFlags(), []string{"GOVERSION"})...)
	selected, supported := version.Lang(strings.TrimSpace(string(output))), version.Lang(runtime.Version())
	if err != nil || supported == "" || version.Compare(selected, supported) <= 0 {
		return
	}
	for _, b := range batch {
		b.Diagnostics.Warnf(diag.BubgenTooOld, diag.FileStart(module.ModFile()), "this module builds with %s, but this bubgen can analyze only up to %s", selected, supported).
			Fixf("if go build accepts the plugins, reinstall bubgen with the newer Go")
	}
}
