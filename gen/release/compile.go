package release

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// A binary is a program that was compiled for one target.
type binary struct {
	*Program
	Edition
	path string
}

// listTargets returns the distinct targets of the build's programs.
func (b Build) listTargets() []manifest.Target {
	var targets []manifest.Target
	for _, p := range b.Programs {
		for _, e := range p.Editions {
			if !slices.Contains(targets, e.Target) {
				targets = append(targets, e.Target)
			}
		}
	}
	return targets
}

// compileTarget builds every program that has target into dir, with one go build command. It links in the version
// and revision of o.
func (b Build) compileTarget(ctx context.Context, target manifest.Target, o Options, dir string) ([]binary, error) {
	ldflags := "-ldflags=-s -w"
	if o.Version != "" {
		ldflags += " -X " + b.VersionVar + "=" + o.Version
	}
	if o.Revision != "" && b.RevisionVar != "" {
		ldflags += " -X " + b.RevisionVar + "=" + o.Revision
	}
	g := b.Go
	g.Target = target
	args := append([]string{"build", "-o", dir + string(filepath.Separator), ldflags}, g.BuildFlags()...)
	var binaries []binary
	for _, p := range b.Programs {
		if edition := p.findEdition(target); edition != nil {
			args = append(args, p.Package)
			binaries = append(binaries, binary{p, *edition, filepath.Join(dir, target.ExecutableName(p.Name))})
		}
	}
	if _, err := g.Run(ctx, args...); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", target, err)
	}
	return binaries, nil
}

// checkReplacements reports each absolute replace path that the linker recorded in info. The -trimpath flag does
// not remove these.
func (b Build) checkReplacements(info *buildinfo.BuildInfo) error {
	var problems diag.List
	for _, dep := range info.Deps {
		if dep.Replace != nil && filepath.IsAbs(dep.Replace.Path) {
			problems.Errorf(diag.AbsoluteReplace, b.findModulePos(dep.Path), "%s is replaced by an absolute path, which would be in the released binaries", dep.Path).
				Fixf("write the path relative to go.mod, or require a published version")
		}
	}
	return problems.Err()
}

// findModulePos returns the position in go.mod of the replace directive for module, or else of its requirement.
func (b Build) findModulePos(module string) diag.Pos {
	pos := diag.FileStart(filepath.Join(b.Go.Dir, "go.mod"))
	text, _ := os.ReadFile(pos.File) // The go command has just read this file.
	if f, err := modfile.Parse(pos.File, text, nil); err == nil {
		for _, r := range f.Require {
			if r.Mod.Path == module {
				pos.Line, pos.Col = r.Syntax.Start.Line, r.Syntax.Start.LineRune
			}
		}
		for _, r := range f.Replace {
			if r.Old.Path == module {
				pos.Line, pos.Col = r.Syntax.Start.Line, r.Syntax.Start.LineRune
			}
		}
	}
	return pos
}
