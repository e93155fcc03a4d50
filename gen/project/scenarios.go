package project

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/bubgen/bubgen/gen/scenario"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// Test writes result's changes, and runs the scenarios of every brand whose BRAND/NAME or NAME matches filter.
// It sets the User and Execute of options.
func (p *Project) Test(ctx context.Context, result *Result, filter *regexp.Regexp, options scenario.Options) ([]scenario.Result, error) {
	if err := result.Err(); err != nil {
		return nil, err
	}
	var loader scenario.Loader
	var cases []scenario.Case
	for _, b := range result.Brands {
		all, err := loader.ListCases(b.Manifest)
		if err != nil {
			return nil, err
		}
		cases = append(cases, slices.DeleteFunc(all, func(c scenario.Case) bool {
			return !filter.MatchString(c.Name) && !filter.MatchString(c.Brand+"/"+c.Name)
		})...)
	}
	binaries := map[string]string{}
	for _, c := range cases {
		binaries[c.Brand] = ""
	}
	if err := p.writeAndCompile(ctx, result, func(m *ModuleResult) error { return p.compileRunners(ctx, m, binaries) }); err != nil {
		return nil, err
	}
	options.User = protocol.User{Environ: p.options.Env, Dir: p.options.Dir}
	options.Execute = func(ctx context.Context, brand string, job protocol.Job) (*protocol.Trace, error) {
		return scenario.ExecuteProcess(ctx, binaries[brand], p.options.Env, job)
	}
	return scenario.RunCases(ctx, cases, options)
}

// compileRunners builds a scenario runner for each brand of m that is a key of binaries, and stores its path there.
// The runners stay in the cache directory, so that the go command does not link an unchanged one again.
func (p *Project) compileRunners(ctx context.Context, m *ModuleResult, binaries map[string]string) error {
	digest := sha256.Sum256([]byte(m.Module.Root))
	dir := filepath.Join(p.options.CacheDir, "scenarios", fmt.Sprintf("%x", digest[:12]))
	module := scenario.Module{Root: m.Module.Root, Path: m.Module.Path}
	var selected brandList
	for _, b := range m.brands {
		if _, hasCases := binaries[b.Name()]; hasCases {
			selected, module.MainDirs = append(selected, b), append(module.MainDirs, b.Manifest.MainDir())
			binaries[b.Name()] = filepath.Join(dir, "bin", p.options.Target.ExecutableName(b.Name()))
		}
	}
	if selected == nil {
		return nil
	}
	overlay, err := scenario.WriteOverlay(filepath.Join(dir, "overlay"), module)
	if err != nil {
		return err
	}
	removeUnusedRunners(dir, time.Now())
	return p.compileBrands(ctx, m, selected, filepath.Join(dir, "bin")+string(filepath.Separator), overlay)
}

// runnerRetention is how long a module's runners stay in the cache directory after their last use.
const runnerRetention = 24 * time.Hour

// removeUnusedRunners marks dir as used at now, and removes its siblings that are past runnerRetention. It ignores
// errors, since a runner is rebuilt when it is missing.
func removeUnusedRunners(dir string, now time.Time) {
	_ = os.Chtimes(dir, now, now)
	entries, _ := os.ReadDir(filepath.Dir(dir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > runnerRetention {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(dir), entry.Name()))
		}
	}
}
