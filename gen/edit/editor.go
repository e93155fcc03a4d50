// Package edit implements the commands that change a manifest: add, remove, update and new.
//
// Each command edits a draft of the manifest, generates the code from the draft,
// and saves the draft last. If any step fails, all files are rolled back.
package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
)

// An Editor makes one change to a manifest, and regenerates the brands that depend on it.
type Editor struct {
	options project.Options
	project *project.Project
	report  func(*project.Result)

	draft    *manifest.Draft
	original *manifest.Manifest
	// loadDraft returns the manifest with the edits so far. Its diagnostics are left to saveChange.
	loadDraft func() *manifest.Manifest
	// analyzeOriginal analyzes the unedited project on its first call, which must precede saveChange.
	analyzeOriginal func() *project.Result
}

// Open locks the manifest in options.Dir for one change. report receives the
// analysis of the edited manifest, for its diagnostics. The caller must call Close.
func Open(ctx context.Context, options project.Options, report func(*project.Result)) (*Editor, error) {
	found, err := manifest.Find(options.Dir, ".")
	if err != nil {
		return nil, err
	}
	file := found.Files[0]
	p, err := project.Open(ctx, options, project.FindDependentBrands(file))
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(p.Brands, func(b *project.Brand) bool { return b.Module == nil }); i >= 0 {
		return nil, errors.Join(p.Brands[i].Diagnostics.Sorted(), p.Close())
	}
	e := &Editor{options: options, project: p, report: report}
	if e.draft, err = manifest.OpenDraft(file); err != nil { // Read under the lock, so that no concurrent edit is lost.
		return nil, errors.Join(err, p.Close())
	}
	e.loadDraft = func() *manifest.Manifest {
		m, _ := e.draft.Load(e.draft.File)
		return p.CompleteManifest(ctx, m)
	}
	e.original = e.loadDraft()
	e.analyzeOriginal = sync.OnceValue(func() *project.Result {
		result, _ := p.Analyze(ctx) // After an error, the result only has fewer plans.
		return result
	})
	return e, nil
}

// Close rolls back an unfinished change and unlocks the project.
func (e *Editor) Close() error { return e.project.Close() }

// saveOptions configure saveChange.
type saveOptions struct {
	// versionQueries are passed to [project.Project.Analyze].
	versionQueries []string
	// allowExistingErrors saves the draft without generating code if the original
	// manifest has all its errors too, so that one broken plugin does not block every edit.
	allowExistingErrors bool
	// adjustModule, if not nil, may modify each module's changes before they are written.
	adjustModule func(*project.ModuleResult)
	// review, if not nil, decides whether to proceed, and so to record the plugins' differences from the lock file.
	review func(*project.Result) error
}

// saveChange analyzes the draft, writes the generated code and the draft, and commits.
func (e *Editor) saveChange(ctx context.Context, options saveOptions) (*project.Result, error) {
	e.project.Reload(ctx, e.draft.Load)
	result, err := e.project.Analyze(ctx, options.versionQueries...)
	if err != nil {
		return nil, err
	}
	if options.review != nil {
		result.AcceptDifferences()
	}
	if result.Err() != nil {
		return result, e.handleDiagnostics(ctx, result, options.allowExistingErrors)
	}
	if options.review != nil {
		if err := options.review(result); err != nil {
			return nil, err
		}
	}
	if options.adjustModule != nil {
		for _, m := range result.Modules {
			options.adjustModule(m)
		}
	}
	if err := e.project.Write(ctx, result); err != nil {
		return nil, err
	}
	if err := e.writeDraft(); err != nil {
		return nil, err
	}
	e.project.Commit(result)
	e.project.SaveCache(ctx, result)
	e.report(result)
	return result, nil
}

// handleDiagnostics reports result, which has errors, and returns ErrDiagnostics.
// With allowExistingErrors, it saves only the draft instead if none of them is new.
func (e *Editor) handleDiagnostics(ctx context.Context, result *project.Result, allowExistingErrors bool) error {
	if allowExistingErrors {
		e.project.Reload(ctx, manifest.Load)
		original, err := e.project.Analyze(ctx)
		if err != nil {
			return err
		}
		if !hasNewErrors(original.Diagnostics(), result.Diagnostics()) {
			if err := e.writeDraft(); err != nil {
				return err
			}
			e.project.Workspace.Commit()
			fmt.Fprintln(e.options.Progress, "skipped code generation because of existing errors; run bubgen check to list them")
			return nil
		}
	}
	// The draft is discarded, so positions must refer to the file on disk.
	isMapped := map[*diag.Diagnostic]bool{} // Brands share diagnostics.
	for _, b := range result.Brands {
		for _, d := range b.Diagnostics {
			if !isMapped[d] {
				d.Pos, isMapped[d] = e.draft.SavedPos(d.Pos), true
			}
		}
	}
	e.report(result)
	return project.ErrDiagnostics
}

// hasNewErrors reports whether after has an error whose file and message are not in before.
func hasNewErrors(before, after diag.List) bool {
	return slices.ContainsFunc(after, func(d *diag.Diagnostic) bool {
		return !d.Warning && !slices.ContainsFunc(before, func(old *diag.Diagnostic) bool { return old.Pos.File == d.Pos.File && old.Message == d.Message })
	})
}

func (e *Editor) writeDraft() error {
	text, err := e.draft.Bytes()
	if err != nil || !e.draft.Changed() {
		return err
	}
	return e.project.Workspace.WriteFiles(files.Set{e.draft.File: text})
}
