package release

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release/archive"
	"github.com/bubgen/bubgen/gen/release/image"
	"github.com/bubgen/bubgen/gen/release/installer"
	"github.com/bubgen/bubgen/gen/release/notices"
	"github.com/bubgen/bubgen/gen/release/signing"
)

// A releaser holds the state of one call of [BuildArtifacts].
type releaser struct {
	Options
	startStep Step
	stage     *stage
	// images is nil if Options.Image is nil.
	images *image.Builder
	// goNotices holds the licence of the standard library and the Go runtime.
	goNotices []notices.File
	inputs    *inputSet

	mu       sync.Mutex
	warnings diag.List
}

func (m *releaser) releaseTarget(ctx context.Context, b Build, target manifest.Target) error {
	defer m.startStep("building for " + target.String())()
	dir, err := m.stage.createTempDir()
	if err != nil {
		return err
	}
	binaries, err := b.compileTarget(ctx, target, m.Options, dir)
	if err != nil {
		return err
	}
	graph, err := b.loadPackageGraph(ctx, target)
	if err != nil {
		return err
	}
	m.inputs.addSources(graph)
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, bin := range binaries {
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return m.packageBinary(b, bin, graph)
		})
	}
	// Remove the binaries now: those of many programs for all targets could fill the disk.
	return cmp.Or(g.Wait(), os.RemoveAll(dir))
}

// packageBinary stages the SBOM and the archive of bin, and adds bin to the program's image.
func (m *releaser) packageBinary(b Build, bin binary, graph packageGraph) error {
	info, err := buildinfo.ReadFile(bin.path)
	if err != nil {
		return err
	}
	if err := b.checkReplacements(info); err != nil {
		return err
	}
	modules, err := graph.readModules(info.Path)
	if err != nil {
		return err
	}
	m.inputs.addModules(info)
	m.addWarnings(b.checkLicenses(modules))

	components, licenses := m.collectNotices(bin, info, modules)
	err = m.stage.addFile(bin.formatTargetFileName(bin.Target, ".cdx.json"), func(w io.Writer) error { return bin.writeSBOM(w, info, licenses) })
	if err != nil {
		return err
	}
	if m.images != nil && image.SupportsTarget(bin.Target) {
		documents := append([]archive.Entry{bin.newNoticesEntry(append(slices.Clip(components), image.GetDataNotice()))}, bin.licenseEntries...)
		if err := m.images.AddBinary(m.toImageAgent(bin.Program), bin.Target, bin.path, documents); err != nil {
			return err
		}
	}
	write := archive.WriteTarGz
	if bin.Target.OS == "windows" {
		write = archive.WriteZip
	}
	entries := []archive.Entry{{Name: filepath.Base(bin.path), Mode: 0o755, Path: bin.path}, bin.newNoticesEntry(components)}
	return m.stage.addFile(bin.formatArchiveName(bin.Target), func(w io.Writer) error { return write(w, append(entries, bin.extraEntries...)...) })
}

// collectNotices returns the components of bin, and their SPDX identifiers by SBOM reference.
func (m *releaser) collectNotices(bin binary, info *buildinfo.BuildInfo, modules []*linkedModule) (components []notices.Component, licenses map[string][]string) {
	licenses = map[string][]string{}
	add := func(reference string, c notices.Component) {
		components, licenses[reference] = append(components, c), notices.Identifier{CacheDir: m.LicenseCacheDir}.ListLicenses(c)
	}
	stdlib := newStdlibModule(info)
	add(moduleRefPrefix+stdlib.Path, notices.Component{Title: "Go " + stdlib.Version, Files: m.goNotices})
	for _, module := range modules {
		add(moduleRefPrefix+module.Path, module.Component)
	}
	for _, s := range bin.Skills {
		add(skillRefPrefix+s.Name, notices.NewSkillComponent(s.Skill))
	}
	return components, licenses
}

func (p *Program) newNoticesEntry(components []notices.Component) archive.Entry {
	return archive.Entry{Name: notices.FileName, Mode: 0o644, Data: notices.Format(p.Name, components)}
}

// addWarnings records those of warnings that no other binary has caused.
func (m *releaser) addWarnings(warnings diag.List) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range warnings {
		if !slices.ContainsFunc(m.warnings, func(other *diag.Diagnostic) bool { return other.Message == w.Message }) {
			m.warnings = append(m.warnings, w)
		}
	}
}

// addInstallers stages the installers of p. Its archives must be staged already.
func (m *releaser) addInstallers(p *Program) error {
	release := installer.Release{Name: p.Name, Version: p.Version, Description: p.Description, BaseURL: p.URL}
	for _, e := range p.Editions {
		name := p.formatArchiveName(e.Target)
		release.Archives = append(release.Archives, installer.Archive{Target: e.Target, FileName: name, SHA256: hex.EncodeToString(m.stage.checksums[name])})
	}
	for _, script := range installer.ListScripts(release) {
		if err := m.stage.addFile(script.FileName, script.Write); err != nil {
			return err
		}
	}
	return nil
}

// addSignatures stages the signature of the checksums file, and the provenance of the named files and the pushed
// images. It returns the names of the two bundles.
func (m *releaser) addSignatures(names []string, pushed []image.Reference, builds []Build) ([]string, error) {
	var subjects []signing.Resource
	for _, name := range names {
		subjects = append(subjects, signing.Resource{Name: name, Digest: map[string]string{"sha256": hex.EncodeToString(m.stage.checksums[name])}})
	}
	for _, reference := range pushed {
		subjects = append(subjects, reference.ToResource())
	}
	provenance, err := m.signProvenance(subjects, builds, m.inputs)
	if err != nil {
		return nil, err
	}
	signature, err := m.Key.SignFile(m.stage.checksums[checksumsName])
	if err != nil {
		return nil, err
	}
	signatureName, provenanceName := checksumsName+".sigstore.json", "provenance.sigstore.json"
	return []string{signatureName, provenanceName}, cmp.Or(m.stage.addContent(signatureName, signature), m.stage.addContent(provenanceName, provenance))
}

func (m *releaser) publishRelease(ctx context.Context, builds []Build) (r Result, err error) {
	programs := listPrograms(builds)
	for _, p := range programs {
		if p.URL != "" {
			if err := m.addInstallers(p); err != nil {
				return Result{}, err
			}
		}
	}
	if m.images != nil {
		if r.Pushed, err = m.finishImages(ctx, programs); err != nil {
			return Result{}, err
		}
	}
	names, err := m.stage.addChecksumsFile()
	if err == nil && m.Key != nil {
		var bundles []string
		bundles, err = m.addSignatures(names, r.Pushed, builds)
		names = append(names, bundles...)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return Result{}, err
	}
	names = append(names, checksumsName)
	if err := m.stage.publishFiles(names); err != nil {
		return Result{}, err
	}
	for _, name := range names {
		r.Files = append(r.Files, filepath.Join(m.Dir, name))
	}
	r.Warnings = m.warnings
	return r, nil
}
