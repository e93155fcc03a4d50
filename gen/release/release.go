// Package release builds the release artifacts of main packages: an archive and an SBOM for each target,
// optionally an image and installers for each program, a checksums file, and optionally signatures.
//
// The same source and toolchain produce the same bytes on any machine. No file gets its final name until all files
// are complete.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/pack"
	"github.com/bubgen/bubgen/gen/release/archive"
	"github.com/bubgen/bubgen/gen/release/image"
	"github.com/bubgen/bubgen/gen/release/notices"
	"github.com/bubgen/bubgen/gen/release/signing"
)

// Options select the artifacts and their destination.
type Options struct {
	// Dir is the absolute output directory.
	Dir string
	// LicenseCacheDir, if set, caches the identifiers of licence texts between releases.
	LicenseCacheDir string
	// Version, if set, overrides each program's version and is linked into its binary.
	Version string
	// Revision, if set, identifies the source, usually as a commit hash.
	Revision string
	// Key, if set, signs the checksums, the provenance and pushed images.
	Key *signing.Key
	// Image, if set, adds an image of each program, from its Linux binaries.
	Image *image.Options
}

// Validate returns an error for an invalid Version, Revision or image option.
func (o Options) Validate() error {
	if o.Version != "" && !regexp.MustCompile(manifest.VersionPattern).MatchString(o.Version) {
		return fmt.Errorf("invalid version %q: it appears in file names and HTTP headers, so use up to 64 letters, digits and . _ + -", o.Version)
	}
	if !regexp.MustCompile(`^[A-Za-z0-9._+/:@-]{0,128}$`).MatchString(o.Revision) {
		return fmt.Errorf("invalid revision %q: use up to 128 letters, digits and . _ + / : @ -, such as a commit hash", o.Revision)
	}
	if o.Image != nil {
		return o.Image.Validate()
	}
	return nil
}

// A Build is a set of programs that one go build command can compile.
type Build struct {
	// Go runs the go command in the programs' module, with an environment from [BuildEnviron].
	Go gocmd.Go
	// VersionVar and RevisionVar name the string variables, as PACKAGE.NAME, that the linker sets to
	// [Options.Version] and [Options.Revision].
	VersionVar, RevisionVar string
	Programs                []*Program
}

// A Program is one main package.
type Program struct {
	// Name is the name of both the binary and the package's directory.
	Name, Version, Description string
	// Package is the import path.
	Package string
	// HomeVar is the environment variable with which an image sets the program's home directory.
	HomeVar  string
	Editions []Edition
	// Licenses are the project's own licence files, for archives and images. Files are added to archives only.
	Licenses, Files []manifest.ReleaseFile
	// BaseImage is the base of the program's image, unless [image.Options.Base] is set.
	BaseImage string
	// URL is the directory from which the archives will be served. If it is empty, there are no installers.
	URL string

	// licenseEntries holds Licenses, and extraEntries both Licenses and Files, with directories expanded.
	licenseEntries, extraEntries []archive.Entry
}

// An Edition lists the plugins and skills that a program has on one target.
type Edition struct {
	Target manifest.Target
	// Plugins are import paths.
	Plugins []string
	Skills  []pack.Skill
}

// formatFileName returns the artifact name NAME_VERSION_suffix.
func (p *Program) formatFileName(suffix string) string {
	return p.Name + "_" + p.Version + "_" + suffix
}

func (p *Program) formatTargetFileName(t manifest.Target, extension string) string {
	return p.formatFileName(t.OS + "_" + t.Arch + extension)
}

func (p *Program) formatArchiveName(t manifest.Target) string {
	if t.OS == "windows" {
		return p.formatTargetFileName(t, ".zip")
	}
	return p.formatTargetFileName(t, ".tar.gz")
}

// findEdition returns p's edition for target, or nil if p is not released for it.
func (p *Program) findEdition(target manifest.Target) *Edition {
	if i := slices.IndexFunc(p.Editions, func(e Edition) bool { return e.Target == target }); i >= 0 {
		return &p.Editions[i]
	}
	return nil
}

// A Result lists the artifacts of a release.
type Result struct {
	// Files are the paths of the artifacts. The checksums file is last.
	Files  []string
	Pushed []image.Reference
	// Warnings name the linked modules that have no licence.
	Warnings diag.List
}

// A Step reports the start of a slow operation. The caller calls done when it ends.
type Step func(description string) (done func())

// BuildArtifacts releases the programs of builds, and sets each program's Version to the released version.
func BuildArtifacts(ctx context.Context, o Options, step Step, builds ...Build) (_ Result, err error) {
	var problems diag.List
	for _, p := range listPrograms(builds) {
		p.Version = cmp.Or(o.Version, p.Version, "dev")
		problems = append(problems, p.prepareFiles(o.Key)...)
	}
	if err := cmp.Or(o.Validate(), problems.Err()); err != nil {
		return Result{}, err
	}
	output, err := builds[0].Go.Run(ctx, "env", "GOROOT")
	if err != nil {
		return Result{}, err
	}
	goroot := strings.TrimSpace(string(output))
	m := &releaser{Options: o, startStep: step, inputs: newInputSet()}
	if m.goNotices, err = notices.ReadFiles(goroot); err != nil {
		return Result{}, err
	}
	if len(m.goNotices) == 0 {
		m.warnings.Warnf(diag.MissingLicense, diag.FileStart(filepath.Join(builds[0].Go.Dir, "go.mod")), "the Go installation has no licence file, so %s cannot include its terms", notices.FileName).
			Fixf("release with a toolchain from https://go.dev/dl")
	}
	if m.stage, err = newStage(o.Dir); err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, m.stage.close()) }()

	if o.Image != nil {
		if err := m.prepareImages(ctx, listPrograms(builds), goroot); err != nil {
			return Result{}, err
		}
	}
	for _, b := range builds {
		for _, target := range b.listTargets() {
			if err := m.releaseTarget(ctx, b, target); err != nil {
				return Result{}, err
			}
		}
	}
	return m.publishRelease(ctx, builds)
}

func listPrograms(builds []Build) (programs []*Program) {
	for _, b := range builds {
		programs = append(programs, b.Programs...)
	}
	return programs
}
