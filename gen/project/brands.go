package project

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/resolve"
	"github.com/bubgen/bubgen/gen/scenario"
)

// loadBrands loads each manifest that args name once. It skips a manifest without
// a name if another one that the same argument matches extends it.
func loadBrands(options Options, args []string) (brands []*Brand, _ error) {
	if len(args) == 0 {
		args = []string{"."}
	}
	for _, arg := range args {
		found, err := manifest.Find(options.Dir, arg)
		if err == nil && found.Distro != "" {
			found.Files, err = unpackDistro(options.CacheDir, found.Distro)
		}
		if err != nil {
			return nil, err
		}
		var candidates []*Brand
		var bases []string
		for _, file := range found.Files {
			m, diagnostics := manifest.Load(file)
			if !slices.Contains(m.Extends, file) { // Otherwise every manifest of a cycle would be skipped, and the cycle not reported.
				bases = append(bases, m.Extends...)
			}
			candidates = append(candidates, &Brand{Manifest: m, Diagnostics: diagnostics, isShipped: found.Distro != ""})
		}
		for _, b := range candidates {
			file, missingName := b.Manifest.File, b.Manifest.RequireName()
			if missingName != nil && slices.Contains(bases, file) || slices.ContainsFunc(brands, func(other *Brand) bool { return other.Manifest.File == file }) {
				continue
			}
			if missingName != nil && FindDependentBrands(file)[0] != file {
				missingName[0].Fix += "\nor, to select the brands in subdirectories that extend it, pass DIR/..., such as ./..."
			}
			b.Diagnostics.Add(missingName)
			brands = append(brands, b)
		}
	}
	return brands, nil
}

// FindDependentBrands returns file and the manifests under its directory that extend it.
// It omits those without a name, except file if there is no other.
func FindDependentBrands(file string) []string {
	base, _ := manifest.Load(file) // Open reports the diagnostics.
	candidates, _ := manifest.FindRecursive(base.Dir())
	brands := slices.DeleteFunc(candidates, func(candidate string) bool {
		m, _ := manifest.Load(candidate)
		return !slices.Contains(m.Extends, file) || m.RequireName() != nil
	})
	if base.RequireName() == nil || len(brands) == 0 {
		brands = slices.Insert(brands, 0, file)
	}
	return brands
}

// unpackDistro writes a shipped distribution's manifest and scenarios under cacheDir, so that
// building it adds only the binary to the working directory.
func unpackDistro(cacheDir, name string) ([]string, error) {
	text, err := manifest.ReadDistro(name)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(cacheDir, "distros", bubgen.GetVersion(), name, manifest.FileName)
	set := files.Set{file: text}
	scenarios, _ := fs.Glob(bubgen.Source, path.Join("distros", name, scenario.DirName, "*.toml")) // The pattern is valid.
	for _, source := range scenarios {
		if set[filepath.Join(filepath.Dir(file), scenario.DirName, path.Base(source))], err = bubgen.Source.ReadFile(source); err != nil {
			return nil, err
		}
	}
	_, err = set.FilterChanged().Apply()
	return []string{file}, err
}

// assignModuleRoots sets and returns each brand's moduleRoot. A manifest outside any module joins
// the module of a manifest in a parent directory, if it extends that one or is built with it.
func assignModuleRoots(brands []*Brand) (roots []string) {
	var plannedRoots []string
	for _, b := range sortOutermostFirst(brands) {
		for _, base := range slices.Backward(b.Manifest.Extends) {
			if _, isAncestor := files.RelWithin(filepath.Dir(base), b.Manifest.Dir()); isAncestor {
				plannedRoots = append(plannedRoots, resolve.FindModuleRoot(filepath.Dir(base), plannedRoots))
			}
		}
		if b.moduleRoot = b.Manifest.Dir(); !b.isShipped {
			b.moduleRoot = resolve.FindModuleRoot(b.moduleRoot, plannedRoots)
		}
		roots, plannedRoots = append(roots, b.moduleRoot), append(plannedRoots, b.moduleRoot)
	}
	return roots
}

func sortOutermostFirst(brands []*Brand) []*Brand {
	return slices.SortedStableFunc(slices.Values(brands), func(a, b *Brand) int {
		return cmp.Compare(len(a.Manifest.Dir()), len(b.Manifest.Dir()))
	})
}

// groupByModule returns the brands of each module, outermost first.
func (p *Project) groupByModule() [][]*Brand {
	return groupBy(sortOutermostFirst(p.Brands), func(b *Brand) string { return b.moduleRoot })
}

// resolveBrands reports duplicate names, opens each module, and adds its brands' requirements to it in memory.
func (p *Project) resolveBrands() {
	for _, brands := range groupBy(p.Brands, func(b *Brand) string { return strings.ToLower(b.Name()) }) { // Some file systems ignore case.
		for i, b := range brands[1:] {
			if b.Name() != "" {
				b.Diagnostics.Errorf(diag.DuplicateDistribution, b.Manifest.Name.Pos, "duplicate brand name %s", b.Name()).
					Notef(brands[i].Manifest.Name.Pos, "also declared here").Fixf("rename one: their binaries would overwrite each other")
			}
		}
	}
	for _, brands := range p.groupByModule() {
		first := brands[0]
		name := strings.ToLower(first.Name())
		if name == "" || len(brands) > 1 || first.Manifest.Dir() != first.moduleRoot {
			name = "agents"
		}
		options := resolve.Options{Name: name, Downgrade: p.options.Downgrade, Temporary: first.isShipped}
		for _, b := range brands {
			assignGitSkillDirs(b.Manifest, b.moduleRoot)
			options.Manifests = append(options.Manifests, b.Manifest)
		}
		module, err := p.Workspace.OpenModule(first.moduleRoot, options)
		for _, b := range brands {
			if b.Module = module; err != nil {
				b.Diagnostics.AddError(diag.FileStart(filepath.Join(b.moduleRoot, "go.mod")), err)
			} else {
				b.Diagnostics.Add(module.AddManifest(b.Manifest))
			}
		}
	}
}

// groupBy partitions items by key. Groups and their members are in the order of items.
func groupBy[S ~[]T, T any](items S, getKey func(T) string) (groups []S) {
	indexes := map[string]int{}
	for _, item := range items {
		key := getKey(item)
		if _, ok := indexes[key]; !ok {
			indexes[key], groups = len(groups), append(groups, nil)
		}
		groups[indexes[key]] = append(groups[indexes[key]], item)
	}
	return groups
}
