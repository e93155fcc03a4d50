package resolve

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// SDKDir is the directory, relative to the module root, of the runtime's copy in [manifest.SDKCopy] mode.
const SDKDir = ".bub/sdk"

// ToolPackage is the package that the tool directive names in [manifest.SDKModule] mode.
const ToolPackage = bubgen.Module + "/cmd/bubgen"

// DetectSDKMode returns the SDK mode that the module at root has on disk or, if it has none yet, the default.
func DetectSDKMode(root string) string {
	f, err := readModFile(root)
	if err != nil { // Open reports a go.mod that exists but is invalid.
		f = new(modfile.File)
	}
	return cmp.Or(getCurrentSDKMode(root, f), getDefaultSDKMode())
}

// getCurrentSDKMode returns the SDK mode of the module at root, whose go.mod is f, or "" if it has no SDK.
func getCurrentSDKMode(root string, f *modfile.File) string {
	replace := findReplace(f, bubgen.Module)
	switch {
	case replacesWithCopy(f) || filesystem.Exists(filepath.Join(root, SDKDir, versionFileName)):
		return manifest.SDKCopy
	case hasTool(f) || replace == nil && getRequiredVersion(f, bubgen.Module) != "":
		return manifest.SDKModule
	}
	return ""
}

func getDefaultSDKMode() string {
	if bubgen.IsInstalledAsModule() {
		return manifest.SDKModule
	}
	return manifest.SDKCopy
}

func replacesWithCopy(f *modfile.File) bool {
	replace := findReplace(f, bubgen.Module)
	return replace != nil && filepath.ToSlash(replace.New.Path) == "./"+SDKDir
}

func hasTool(f *modfile.File) bool {
	return slices.ContainsFunc(f.Tool, func(tool *modfile.Tool) bool { return tool.Path == ToolPackage })
}

// findSDKSetting returns the build.sdk of manifests, or the zero value if none sets it. They must agree.
func findSDKSetting(manifests []*manifest.Manifest) (setting manifest.StringValue, err error) {
	var problems diag.List
	for _, mf := range manifests {
		if setting.Text == "" {
			setting = mf.SDK
		} else if mf.SDK.Text != "" && mf.SDK.Text != setting.Text {
			problems.Errorf(diag.InvalidSDKMode, mf.SDK.Pos, "sdk is %q, but another manifest in the same Go module sets it to %q", mf.SDK.Text, setting.Text).
				Notef(setting.Pos, "set here").Fixf("use one value: the manifests of a module share one go.mod")
		}
	}
	return setting, problems.Err()
}

// planSDK selects the SDK mode, and plans the changes to go.mod and [SDKDir] that it needs.
func (m *Module) planSDK(options Options) error {
	setting, err := findSDKSetting(options.Manifests)
	if err != nil {
		return err
	}
	currentMode := getCurrentSDKMode(m.Root, m.file)
	m.SDKMode = cmp.Or(setting.Text, currentMode, options.DefaultSDKMode, getDefaultSDKMode())
	if options.Temporary {
		m.SDKMode = manifest.SDKCopy
	}

	versionFile := filepath.Join(m.Root, SDKDir, versionFileName)
	if text, err := os.ReadFile(versionFile); err == nil {
		m.PreviousSDKVersion = strings.TrimSpace(string(text))
	} else if currentMode == manifest.SDKModule {
		m.PreviousSDKVersion, versionFile = getRequiredVersion(m.file, bubgen.Module), m.ModFile()
	}
	if !options.Downgrade && !options.Temporary {
		if err := checkDowngrade(m.PreviousSDKVersion, versionFile, currentMode); err != nil {
			return err
		}
	}

	sdkMod, err := parseSDKModFile()
	if err != nil {
		return err
	}
	recorded := readChecksums(m.getSDKDir())
	if m.SDKMode == manifest.SDKCopy {
		err = m.planCopyMode(options.Manifests, recorded)
	} else {
		err = m.planModuleMode(cmp.Or(setting.Pos, diag.FileStart(m.ModFile())), len(options.Manifests) > 0)
	}
	if err == nil && !options.Temporary {
		err = recorded.checkUnmodified(m.getSDKDir(), m.sdkChanges)
	}
	if err != nil {
		return err
	}
	return m.raiseGoVersion(sdkMod.Go.Version)
}

// planModuleMode makes bubgen a plain requirement, and removes a copy. pos is where
// the mode was selected. A plugin's module passes false for addTool, because the
// directive would add the generator's dependencies to its go.mod.
func (m *Module) planModuleMode(pos diag.Pos, addTool bool) error {
	var errs []error
	if replacesWithCopy(m.file) {
		m.edited = true
		errs = append(errs, m.file.DropReplace(bubgen.Module, findReplace(m.file, bubgen.Module).Old.Version))
	}
	version := bubgen.GetVersion()
	if version == bubgen.DevelopmentVersion && findReplace(m.file, bubgen.Module) == nil {
		var problems diag.List
		problems.Errorf(diag.InvalidSDKMode, pos, "sdk is %q, but this bubgen is a development build (%s), which the go command cannot download", m.SDKMode, version).
			Fixf("use a bubgen from \"go install %s@VERSION\" or \"go tool bubgen\", or set sdk = %q under [build]", ToolPackage, manifest.SDKCopy)
		return problems
	}
	if addTool && !hasTool(m.file) {
		m.edited = true
		errs = append(errs, m.file.AddTool(ToolPackage))
	}
	m.setSDKFiles(nil)
	return errors.Join(append(errs, m.setRequire(bubgen.Module, version))...)
}

// planCopyMode replaces bubgen with a copy in [SDKDir]. The copy keeps the
// plugins that it has, since only [Stage.Tidy] can tell that no dependency imports one.
func (m *Module) planCopyMode(manifests []*manifest.Manifest, recorded checksums) error {
	for _, mf := range manifests {
		for _, plugin := range mf.Plugins {
			m.listedPackages = append(m.listedPackages, plugin.Package)
		}
	}
	m.copiedPackages = slices.Concat(recorded.listPluginPackages(), m.listedPackages, m.listImports(nil))
	sdk, err := buildTrimmedSDK(m.copiedPackages)
	if err != nil {
		return err
	}
	m.setSDKFiles(sdk)

	errs := []error{m.setReplace(bubgen.Module, "", "./"+SDKDir, "")}
	if hasTool(m.file) { // The copy has no cmd/bubgen.
		m.edited = true
		errs = append(errs, m.file.DropTool(ToolPackage))
	}
	// The go command raises the requirement to a plugin's, even if that is a placeholder.
	if version := bubgen.GetVersion(); m.PreviousSDKVersion != version || !isPlaceholderVersion(getRequiredVersion(m.file, bubgen.Module)) {
		errs = append(errs, m.setRequire(bubgen.Module, version))
	}
	return errors.Join(errs...)
}

func (m *Module) getSDKDir() string { return filepath.Join(m.Root, SDKDir) }
