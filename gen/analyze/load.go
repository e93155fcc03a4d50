package analyze

import (
	"cmp"
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

// Import paths of the runtime packages that the analysis refers to.
const (
	ContractPath = bubgen.Module + "/runtime/bub"
	HookPath     = bubgen.Module + "/runtime/hook"
	KernelPath   = bubgen.Module + "/runtime/kernel"
	SettingsPath = bubgen.Module + "/runtime/settings"
	SkillPath    = bubgen.Module + "/runtime/skill"
)

// A Program is a set of plugins, analyzed for one target.
type Program struct {
	// Contract is runtime/bub: the kernel's hookspecs and settings.
	Contract *Package
	// Plugins holds each requested package by import path.
	Plugins map[string]*Package
	// Unresolved is true if go.mod or go.sum may lack a required module.
	Unresolved bool

	fset   *token.FileSet
	loaded map[string]*packages.Package
	// compileErrors holds the errors of each package that does not compile, or those of its imports.
	compileErrors map[*packages.Package]diag.List
	sources       map[*packages.Package]*declIndex
	specs         map[*types.Package]*specSet
	// cgoDirs maps each file that cgo generated to its package's directory. The //line comments of such a file may
	// name another checkout, because checkouts share the build cache.
	cgoDirs map[string]string
	// inspectedTypes holds the named types whose declarations the analysis depends on.
	inspectedTypes map[*types.TypeName]bool
	// canonicalTypes maps each type to the first identical one that [Program.newGoType] received.
	canonicalTypes typeutil.Map
	dir            string
	tags           []string
	target         manifest.Target
}

const loadMode = packages.NeedName | packages.NeedFiles | packages.NeedCompiledGoFiles | packages.NeedImports |
	packages.NeedTypes | packages.NeedSyntax | packages.NeedModule | packages.NeedEmbedFiles

// Load analyzes the packages at paths with the build's flags, so that the build reuses the compiled packages.
// Dependencies are read from export data, which is ten times faster than from source.
func Load(ctx context.Context, g gocmd.Go, paths []string) (*Program, error) {
	return loadProgram(ctx, g, paths, packages.Config{Mode: loadMode | packages.NeedExportFile})
}

// Retarget analyzes the same plugins for the target of g. It reads declarations from source, because export data
// would require compiling every dependency for that target.
func (p *Program) Retarget(ctx context.Context, g gocmd.Go) (*Program, error) {
	var paths []string
	dirs := map[string]bool{p.Contract.Dir: true}
	for path, plugin := range p.Plugins {
		paths, dirs[plugin.Dir] = append(paths, path), true
	}
	return loadProgram(ctx, g, paths, packages.Config{
		Mode: loadMode | packages.NeedDeps,
		ParseFile: func(fset *token.FileSet, name string, src []byte) (*ast.File, error) {
			file, err := parser.ParseFile(fset, name, src, parser.ParseComments|parser.SkipObjectResolution)
			if file != nil && !dirs[filepath.Dir(name)] {
				for fn := range iterateFuncDecls(file) {
					fn.Body = nil
				}
			}
			return file, err
		},
	})
}

func loadProgram(ctx context.Context, g gocmd.Go, paths []string, cfg packages.Config) (*Program, error) {
	cfg.Context, cfg.Dir, cfg.BuildFlags, cfg.Fset = ctx, g.Dir, g.BuildFlags(), token.NewFileSet()
	cfg.Env = append(g.Environ(), "GOPACKAGESDRIVER=off")
	roots, err := packages.Load(&cfg, append([]string{ContractPath}, paths...)...)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		_, stderr, _ := strings.Cut(err.Error(), "stderr: ")
		if stderr == "" {
			return nil, err
		}
		return nil, errors.New(gocmd.FilterProgressOutput(stderr))
	}
	if !slices.ContainsFunc(roots, func(root *packages.Package) bool { return root.ID == ContractPath }) {
		// go/packages treats some failures of go list as empty results. Run it again to get the error.
		_, err := g.Run(ctx, slices.Concat([]string{"list"}, g.BuildFlags(), []string{ContractPath}, paths)...)
		return nil, errors.Join(errors.New("the go command could not list the plugins"), err)
	}

	p := &Program{
		Plugins: map[string]*Package{}, fset: cfg.Fset, dir: g.Dir, tags: g.Tags, target: cmp.Or(g.Target, gocmd.DefaultTarget(g.Env)),
		loaded: map[string]*packages.Package{}, compileErrors: map[*packages.Package]diag.List{}, cgoDirs: map[string]string{},
		sources: map[*packages.Package]*declIndex{}, specs: map[*types.Package]*specSet{}, inspectedTypes: map[*types.TypeName]bool{},
	}
	for pkg := range packages.Postorder(roots) {
		p.loaded[pkg.ID] = pkg
		for _, file := range pkg.CompiledGoFiles {
			if filepath.Dir(file) != pkg.Dir {
				p.cgoDirs[file] = pkg.Dir
			}
		}
		p.recordCompileErrors(pkg, cfg.Mode&packages.NeedDeps == 0 || slices.Contains(roots, pkg))
	}
	if p.Contract = p.analyzePackage(ContractPath); p.Contract.MissingReason != "" {
		return nil, errors.New(p.Contract.MissingReason)
	} else if p.Contract.HasCompileErrors {
		return nil, p.Contract.Problems
	}
	for _, path := range paths {
		p.Plugins[path] = p.analyzePackage(path)
	}
	return p, nil
}

// SourceDirs returns the sorted directories of the loaded packages that the user can edit.
func (p *Program) SourceDirs() []string {
	var dirs []string
	for _, pkg := range p.loaded {
		if pkg.Module != nil && isEditableModule(pkg.Module) {
			dirs = append(dirs, pkg.Dir)
		}
	}
	slices.Sort(dirs)
	return dirs
}

// Modules returns the go.mod path of each loaded package's module, by module path.
func (p *Program) Modules() map[string]string {
	goMods := map[string]string{}
	for _, pkg := range p.loaded {
		if pkg.Module != nil {
			goMods[pkg.Module.Path] = pkg.Module.GoMod
		}
	}
	return goMods
}

// isEditableModule reports whether m is the main module or a local replacement other than the SDK.
func isEditableModule(m *packages.Module) bool {
	return m.Main || m.Replace != nil && m.Replace.Version == "" && m.Path != bubgen.Module
}

func (p *Program) analyzePackage(path string) *Package {
	out := &Package{Path: path}
	pkg := p.loaded[path]
	if pkg == nil {
		out.MissingReason = "go list did not return this package"
		return out
	}
	out.Name, out.Dir = pkg.Name, pkg.Dir
	if m := pkg.Module; m != nil {
		out.Module, out.Version, out.GoMod, out.Editable = m.Path, m.Version, m.GoMod, isEditableModule(m)
	}
	if len(pkg.GoFiles) == 0 {
		out.MissingReason = describeMissingPackage(pkg)
		return out
	}
	if out.Problems = p.compileErrors[pkg]; out.Problems != nil {
		out.HasCompileErrors = true
		return out
	}
	(&reader{Program: p, pkg: pkg, result: out, usedDirectives: map[*ast.Comment]bool{}, renames: map[string]*diag.Diagnostic{}}).readPackage()
	return out
}
