package project

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
)

// checkEnvironmentTags reports the build tags in GOFLAGS that batch's manifests do not list. They are not applied,
// because generated code must be the same on every machine. That is an error if they select the files of a plugin.
func checkEnvironmentTags(ctx context.Context, m *ModuleResult, batch brandList, program *analyze.Program) {
	settings, _ := m.Module.QueryToolchain(ctx)() // The build reports a failure of go env.
	unlisted := slices.DeleteFunc(settings.ListBuildTags(), func(tag string) bool { return slices.Contains(batch[0].Manifest.Tags, tag) })
	if len(unlisted) == 0 {
		return
	}
	affectedFile := program.FindFileAffectedByTags(unlisted)
	for _, b := range batch {
		problem := b.Diagnostics.Warnf(diag.IgnoredBuildTag, b.Manifest.Name.Pos, "GOFLAGS sets -tags=%s, but only the manifest's build tags apply", strings.Join(unlisted, ",")).
			Fixf("list each tag in tags under [build], or remove it from GOFLAGS")
		if affectedFile != "" {
			problem.Notef(diag.FileStart(affectedFile), "it determines whether %s is compiled", filepath.Base(affectedFile)).Warning = false
		}
	}
}
