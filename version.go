package bubgen

import (
	"runtime/debug"

	"golang.org/x/mod/semver"
)

// DevelopmentVersion is the version of a binary whose build information has
// none, such as one from go run. It is a prerelease of the next release.
const DevelopmentVersion = "v0.2.0-dev"

// releaseVersion is set by the linker in release archives, which are built without VCS information.
var releaseVersion string

// GetVersion returns the version of the running bubgen, and so of its SDK, in the form that go.mod accepts.
func GetVersion() string {
	if version := semver.Canonical(releaseVersion); version != "" {
		return version
	}
	// Canonical drops the +dirty suffix, and returns "" for "(devel)".
	if version := semver.Canonical(getMainModule().Version); version != "" {
		return version
	}
	return DevelopmentVersion
}

// IsInstalledAsModule reports whether the running bubgen was built from a
// downloaded module version, which the go command can therefore resolve.
func IsInstalledAsModule() bool { return getMainModule().Sum != "" }

// getMainModule returns bubgen's entry in the build information, or the zero value in any other program.
func getMainModule() debug.Module {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == Module {
		return info.Main
	}
	return debug.Module{}
}
