package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// The versions that the peers build.
const collectorVersion, caddyVersion = "v0.166.0", "v2.11.9"

// A builder is a tool that builds a binary from a list of plugins, one of them local. Both
// trials verify the binary.
type builder struct {
	edit            func()
	build, baseline trial
}

// runBuildersSuite compares the time that each builder adds to a plain go build of its own output.
func runBuildersSuite(h *harness) {
	p := h.buildProject(projectSpec{extends: "bub"})
	ours := builder{p.editBody, func() sample { return p.runBubgenBuild() }, func() sample { return p.runGoBuild() }}
	for _, peer := range []struct {
		name, path string
		start      func() builder
	}{{"ocb", h.ocb, h.newCollectorBuilder}, {"xcaddy", h.xcaddy, h.newCaddyBuilder}} {
		var theirs builder
		if peer.path != "" {
			theirs = peer.start()
		}
		report := func(workload string, got []sample) {
			h.reportRatio("time added to `go build`, "+workload, measurement{got[0].seconds - got[1].seconds, seconds}, peer.name, measurement{got[2].seconds - got[3].seconds, seconds}, 0.5)
		}
		report("no changes", h.compareTrials(5, ours.build, ours.baseline, theirs.build, theirs.baseline))
		report("a function body edited", h.compareTrials(7, ours.prependEdit(ours.build), ours.prependEdit(ours.baseline), theirs.prependEdit(theirs.build), theirs.prependEdit(theirs.baseline)))
	}
}

func (b builder) prependEdit(build trial) trial {
	if build == nil {
		return nil
	}
	return func() sample { b.edit(); return build() }
}

const collectorManifest = `dist: {name: collector, output_path: ./out}
receivers:
  - gomod: go.opentelemetry.io/collector/receiver/nopreceiver ` + collectorVersion + `
exporters:
  - {gomod: example.com/mark v0.0.0, path: ./mark}
`

const collectorPlugin = `package mark

import (
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/nopexporter"
)

//go:noinline
func NewFactory() exporter.Factory { println(%q); return nopexporter.NewFactory() }
`

func (h *harness) newCollectorBuilder() builder {
	p := h.writePeerProject("require go.opentelemetry.io/collector/exporter/nopexporter "+collectorVersion, collectorPlugin)
	build := newToolCommand(p.dir, h.ocb, "--config", h.writeFile(p.dir, "ocb.yaml", collectorManifest)).
		withEnv("TMPDIR=" + h.createDir("ocb")) // ocb leaves a directory there on every run.
	h.runCommand(build, "")
	return builder{
		p.editMarker,
		p.newVerifiedTrial(build, "out/collector", "components"),
		p.newVerifiedTrial(newGoBuildCommand(filepath.Join(p.dir, "out"), "../bare", "."), "bare", "components"),
	}
}

func (h *harness) newCaddyBuilder() builder {
	p := h.writePeerProject("", "package mark\n\nfunc init() { println(%q) }\n")
	build := newToolCommand(p.dir, h.xcaddy, "build", caddyVersion, "--with", "example.com/mark@v0.0.0=./mark", "--output", "caddy")
	tempDir := h.createDir("xcaddy")
	h.runCommand(build.withEnv("XCADDY_SKIP_CLEANUP=1", "TMPDIR="+tempDir), "")
	modules, _ := filepath.Glob(filepath.Join(tempDir, "buildenv_*"))
	if len(modules) != 1 {
		h.Fatalf("xcaddy left %d modules in %s, not one", len(modules), tempDir)
	}
	return builder{
		p.editMarker,
		p.newVerifiedTrial(build, "caddy", "version"),
		p.newVerifiedTrial(newGoBuildCommand(modules[0], filepath.Join(p.dir, "bare"), "-tags=nobadger,nomysql,nopgx", "."), "bare", "version"),
	}
}

// A peerProject has a local module, mark, which prints marker.
type peerProject struct {
	*harness
	dir, source, marker string
}

func (h *harness) writePeerProject(requirements, source string) *peerProject {
	p := &peerProject{harness: h, dir: h.createDir("peer"), source: source}
	h.writeFile(p.dir, "mark/go.mod", "module example.com/mark\n\ngo 1.27.0\n\n"+requirements+"\n")
	p.editMarker()
	return p
}

func (p *peerProject) editMarker() {
	p.marker = generateName()
	p.writeFile(p.dir, "mark/mark.go", fmt.Sprintf(p.source, p.marker))
}

// newVerifiedTrial returns a trial of build, after which binary must print marker. The module
// cache serves as the proxy, so that no peer waits for the network.
func (p *peerProject) newVerifiedTrial(build command, binary, argument string) trial {
	cache, _ := p.captureOutput(newToolCommand(p.dir, "go", "env", "GOMODCACHE"))
	build = build.withEnv("GOPROXY=file://"+strings.TrimSpace(cache)+"/cache/download", "GOSUMDB=off")
	return func() sample {
		cost := p.runCommand(build, "")
		p.runCommand(p.newIsolatedCommand(filepath.Join(p.dir, binary), argument), p.marker)
		return cost
	}
}
