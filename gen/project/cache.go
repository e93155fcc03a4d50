package project

import (
	"context"
	"path/filepath"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/buildcache"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
)

// AnalyzeCached is like Analyze, but skips each module whose generated code the cache
// shows to be up to date. Such a module's brands have no Plan, so the result is only for Build.
func (p *Project) AnalyzeCached(ctx context.Context) (*Result, error) {
	return p.analyzeModules(ctx, func(m *ModuleResult) error {
		if m.isFromCache = p.loadCache(ctx, m); m.isFromCache {
			return nil
		}
		return p.analyzeModule(ctx, m)
	})
}

// loadCache fills m from the cache, and reports whether there was a valid entry.
func (p *Project) loadCache(ctx context.Context, m *ModuleResult) bool {
	if m.brands.hasErrors() || !m.Module.IsUpToDate() {
		return false
	}
	entry, ok := buildcache.Load(p.newCacheKey(ctx, m))
	if ok {
		m.sources = entry.Sources
		for i, b := range m.brands {
			b.Diagnostics.Add(entry.Warnings[i])
		}
	}
	return ok
}

// SaveCache stores result for AnalyzeCached. Its changes must have been written.
func (p *Project) SaveCache(ctx context.Context, result *Result) {
	for _, m := range result.Modules {
		if !m.isFromCache && !m.tidyFailed {
			entry := buildcache.Entry{Sources: m.sources}
			for _, b := range m.brands {
				entry.Warnings = append(entry.Warnings, b.Diagnostics)
			}
			buildcache.Save(p.newCacheKey(ctx, m), entry, m.startTime)
		}
	}
}

func (p *Project) newCacheKey(ctx context.Context, m *ModuleResult) buildcache.Key {
	key := buildcache.Key{
		CacheDir: p.options.CacheDir, Target: p.options.Target, ReadSkills: m.readSkills,
		ModuleFiles:    []string{m.Module.ModFile(), filepath.Join(m.Module.Root, "go.sum"), m.Module.VendorListFile(), m.getLockPath()},
		QueryToolchain: func() func() (gocmd.Settings, error) { return m.Module.QueryToolchain(ctx) },
	}
	for _, b := range m.brands {
		key.Manifests = append(key.Manifests, b.Manifest)
	}
	return key
}

// recordSources adds the user's files that program was loaded from to m.sources.
func (m *ModuleResult) recordSources(program *analyze.Program) {
	s := &m.sources
	s.PackageDirs = append(s.PackageDirs, program.SourceDirs()...)
	for _, pkg := range program.Plugins {
		if !pkg.Editable {
			continue
		}
		if s.PackageDirs = append(s.PackageDirs, pkg.Dir); pkg.Module != m.Module.Path {
			s.ModFiles = append(s.ModFiles, pkg.GoMod)
		}
		if pkg.Skills != nil {
			if s.EmbedPatterns == nil {
				s.EmbedPatterns = map[string][]string{}
			}
			s.EmbedPatterns[pkg.Dir] = append(s.EmbedPatterns[pkg.Dir], pkg.Skills.Patterns...)
		}
	}
	s.PackageDirs, s.ModFiles = sortUnique(s.PackageDirs), sortUnique(s.ModFiles)
}
