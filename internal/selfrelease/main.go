// Command selfrelease builds bubgen's own release with package release.
// Run it from the root of the checkout:
//
//	go run ./internal/selfrelease [-version v1.2.3] [-revision COMMIT] [-sign KEY_FILE] [-url URL] [-o DIR] [OS/ARCH]...
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/release"
	"github.com/bubgen/bubgen/gen/release/signing"
)

type options struct {
	release.Options
	keyFile, url string
}

func main() {
	var o options
	flag.StringVar(&o.Version, "version", bubgen.GetVersion(), "the version to release as")
	flag.StringVar(&o.Revision, "revision", "", "the commit to record in the provenance")
	flag.StringVar(&o.Dir, "o", "dist", "the output directory")
	flag.StringVar(&o.keyFile, "sign", "", "the file of the signing key")
	flag.StringVar(&o.url, "url", "https://"+bubgen.Module+"/releases/download/{version}", "the URL from which the installers download the archives")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := releaseBubgen(ctx, o, flag.Args())
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "selfrelease:", err)
		os.Exit(1)
	}
}

func releaseBubgen(ctx context.Context, o options, targets []string) error {
	version := o.Version
	// Projects require the SDK at this version, so it must be valid in go.mod.
	if module.Check(bubgen.Module, version) != nil || module.CanonicalVersion(version) != version {
		return fmt.Errorf("invalid version %q for the Go module %s; use a version such as v1.2.3", version, bubgen.Module)
	}
	if problem := manifest.CheckReleaseURL(o.url); problem != "" {
		return fmt.Errorf("-url %s", problem)
	}
	var err error
	if o.Key, err = signing.LoadKeyFromEnvironment(o.keyFile); err != nil {
		return err
	}
	program := &release.Program{Name: "bubgen", Description: "Builds a statically wired agent from a bub.toml", Package: bubgen.Module + "/cmd/bubgen"}
	program.URL, program.Licenses = o.url, release.FindLicenseFiles(".", ".")
	for _, name := range []string{"README.md", "CHANGELOG.md"} {
		program.Files = append(program.Files, manifest.ReleaseFile{Path: name, Name: name})
	}
	if len(targets) == 0 {
		for _, target := range manifest.ReleaseTargets() {
			targets = append(targets, target.String())
		}
	}
	for _, text := range targets {
		target, ok := manifest.ParseTarget(text)
		if !ok {
			return fmt.Errorf("invalid target %q; expected OS/ARCH, such as linux/amd64", text)
		}
		program.Editions = append(program.Editions, release.Edition{Target: target})
	}
	env, err := release.BuildEnviron(ctx, os.Environ())
	if err != nil {
		return err
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	printStep := func(description string) func() {
		fmt.Fprintln(os.Stderr, description)
		return func() {}
	}
	build := release.Build{VersionVar: bubgen.Module + ".releaseVersion", Programs: []*release.Program{program}}
	build.Go.Env, build.Go.Mod = env, "readonly"
	result, err := release.BuildArtifacts(ctx, o.Options, printStep, build)
	for _, warning := range result.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning.Message)
	}
	for _, path := range result.Files {
		fmt.Println(path)
	}
	return err
}
