package resolve

import (
	"os"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

// isPlaceholderVersion reports whether version identifies no commit. A development build
// records such a version in its projects, and the first release recorded v0.1.0 from any commit.
func isPlaceholderVersion(version string) bool {
	return version == "v0.1.0" || semver.Prerelease(version) == "-dev"
}

// isNewerVersion reports whether version is later than running. A placeholder
// has no order relative to a pseudo-version, which starts at v0.0.0 where no tag precedes it.
func isNewerVersion(version, running string) bool {
	if isPlaceholderVersion(version) && module.IsPseudoVersion(running) {
		return false
	}
	return semver.Compare(version, running) > 0
}

// checkDowngrade returns an error if projectVersion, which versionFile records, is newer than the running bubgen.
func checkDowngrade(projectVersion, versionFile, mode string) error {
	if !isNewerVersion(projectVersion, bubgen.GetVersion()) {
		return nil
	}
	upgrade := "upgrade bubgen"
	if mode == manifest.SDKModule {
		upgrade += `, or use "go tool bubgen"`
	}
	var problems diag.List
	problems.Errorf(diag.BubgenTooOld, diag.FileStart(versionFile), "the project uses bubgen %s, which is newer than the running bubgen %s", projectVersion, bubgen.GetVersion()).
		Fixf("%s; to downgrade the project, run: bubgen generate --downgrade", upgrade)
	return problems
}

// FindNewerRequirement returns the bubgen version that the go.mod at path requires if it is newer than the running one, and otherwise "".
func FindNewerRequirement(path string) string {
	data, _ := os.ReadFile(path) // A module without a go.mod requires nothing.
	f, err := modfile.ParseLax(path, data, nil)
	if err != nil {
		return ""
	}
	if version := getRequiredVersion(f, bubgen.Module); isNewerVersion(version, bubgen.GetVersion()) {
		return version
	}
	return ""
}
