package project

import (
	"context"
	"errors"
	"fmt"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
)

// Generate updates go.mod, go.sum, the SDK, vendor/ and the generated code from result.
func (p *Project) Generate(ctx context.Context, result *Result) error {
	err := p.Write(ctx, result)
	if err == nil {
		p.Commit(result)
	}
	return err
}

// Write applies result's changes, unless it has an error. With Locked, each change
// is an error. Close rolls the changes back unless Commit is called first.
func (p *Project) Write(ctx context.Context, result *Result) error {
	if p.options.Locked {
		p.reportStaleFiles(result)
	}
	if err := errors.Join(ctx.Err(), result.Err()); err != nil {
		return err
	}
	for _, m := range result.Modules {
		if err := p.Workspace.WriteModule(ctx, m.Module, m.Changes, m.IsIncomplete); err != nil {
			return err
		}
	}
	return nil
}

// Commit makes all writes permanent, and prints each SDK version that they changed.
func (p *Project) Commit(result *Result) {
	p.Workspace.Commit()
	for _, m := range result.Modules {
		if previous := m.Module.PreviousSDKVersion; previous != "" && previous != bubgen.GetVersion() {
			fmt.Fprintf(p.options.Progress, "moved the SDK in %s from %s to %s\n", diag.Printer{Dir: p.options.Dir}.FormatPath(m.Module.Root), previous, bubgen.GetVersion())
		}
	}
}
