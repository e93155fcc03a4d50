package resolve

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/manifest"
)

const (
	versionFileName = "VERSION"
	pluginsDir      = "runtime/plugins/"
)

// sdkFiles maps slash-separated paths, relative to the root of an SDK, to their content.
type sdkFiles map[string][]byte

// readFullSDK returns the whole embedded SDK: every built-in plugin, and bubgen's own go.mod.
func readFullSDK() (sdkFiles, error) {
	sdk := sdkFiles{versionFileName: []byte(bubgen.GetVersion() + "\n"), manifest.SchemaName: manifest.Schema()}
	err := fs.WalkDir(bubgen.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		// The go command does not read the go.sum of a dependency.
		if err == nil && !entry.IsDir() && name != "go.sum" && !strings.HasPrefix(name, "distros/") {
			sdk[name], err = bubgen.Source.ReadFile(name)
		}
		return err
	})
	return sdk, err
}

func parseSDKModFile() (*modfile.File, error) {
	data, err := bubgen.Source.ReadFile("go.mod")
	if err != nil {
		return nil, err
	}
	return modfile.ParseLax("go.mod", data, nil)
}

// buildTrimmedSDK returns the copy for a project that imports importPaths: the public
// libraries, the built-in plugins among importPaths, the SDK packages that those
// import, a go.mod that requires only what they import, and the checksums of these files.
func buildTrimmedSDK(importPaths []string) (sdkFiles, error) {
	full, err := readFullSDK()
	if err != nil {
		return nil, err
	}
	filesByPackage := full.groupByPackage()
	// The libraries include the root, which holds the version file and the schema.
	for pkg := range filesByPackage {
		if dir := strings.TrimPrefix(pkg, bubgen.Module+"/"); !strings.HasPrefix(dir, pluginsDir) && !slices.Contains(strings.Split(dir, "/"), "internal") {
			importPaths = append(slices.Clip(importPaths), pkg)
		}
	}

	sdk := sdkFiles{}
	var sdkImports []string
	walkImports(importPaths, func(pkg string) (imports []string) {
		for _, name := range filesByPackage[pkg] {
			sdk[name] = full[name]
			if strings.HasSuffix(name, ".go") {
				imports = append(imports, parseImports(full[name])...)
			}
		}
		sdkImports = append(sdkImports, imports...)
		return imports
	})
	if sdk["go.mod"], err = formatTrimmedModFile(sdkImports); err != nil {
		return nil, err
	}
	sdk[checksumsFileName] = formatChecksums(sdk)
	return sdk, nil
}

// groupByPackage returns the file names by import path. A file in a directory
// without Go files, such as an embedded skill, belongs to the nearest package above it.
func (sdk sdkFiles) groupByPackage() map[string][]string {
	isPackage := map[string]bool{".": true}
	for name := range sdk {
		if strings.HasSuffix(name, ".go") {
			isPackage[path.Dir(name)] = true
		}
	}
	groups := map[string][]string{}
	for name := range sdk {
		dir := path.Dir(name)
		for !isPackage[dir] {
			dir = path.Dir(dir)
		}
		pkg := path.Join(bubgen.Module, dir)
		groups[pkg] = append(groups[pkg], name)
	}
	return groups
}

// formatTrimmedModFile returns a go.mod for the SDK that requires only the modules
// that provide importPaths. The project's own go.mod records the indirect requirements.
func formatTrimmedModFile(importPaths []string) ([]byte, error) {
	full, err := parseSDKModFile()
	if err != nil {
		return nil, err
	}
	providers := map[string]bool{}
	for _, pkg := range importPaths {
		providers[findProvider(full, pkg)] = true
	}
	trimmed := new(modfile.File)
	if err := trimmed.AddModuleStmt(bubgen.Module); err != nil {
		return nil, err
	}
	if err := trimmed.AddGoStmt(full.Go.Version); err != nil {
		return nil, err
	}
	for _, provider := range slices.Sorted(maps.Keys(providers)) {
		if provider != "" {
			trimmed.AddNewRequire(provider, getRequiredVersion(full, provider), false)
		}
	}
	return trimmed.Format()
}
