package project

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/launch"
)

// Build writes result's changes, compiles every brand, and returns the binaries' paths. output is a file or,
// if it is a directory or ends in a separator, the output directory. It defaults to dist/.
func (p *Project) Build(ctx context.Context, result *Result, output string) (binaries []string, err error) {
	if output, binaries, err = p.resolveOutputPaths(output); err != nil {
		return nil, err
	}
	if err := p.writeAndCompile(ctx, result, func(m *ModuleResult) error { return p.compileBrands(ctx, m, m.brands, output, "") }); err != nil {
		return nil, err
	}
	return binaries, nil
}

// writeAndCompile writes result's changes, calls compile for each module, and commits the changes if all succeed.
func (p *Project) writeAndCompile(ctx context.Context, result *Result, compile func(*ModuleResult) error) error {
	if err := p.Write(ctx, result); err != nil {
		return err
	}
	for _, m := range result.Modules {
		m.Module.QueryToolchain(ctx) // Only the first call is unsafe for concurrent use.
	}
	var saving sync.WaitGroup // After a rollback, the entry does not match the generated code, and so is ignored.
	saving.Go(func() { p.SaveCache(ctx, result) })
	for _, m := range result.Modules {
		if err := compile(m); err != nil {
			saving.Wait()
			return p.diagnoseCompileError(ctx, m, err)
		}
	}
	saving.Wait()
	p.Commit(result)
	return nil
}

// diagnoseCompileError returns ErrDiagnostics instead of compileErr if the analysis finds the cause.
// After a cache hit, that is most likely in a function body.
func (p *Project) diagnoseCompileError(ctx context.Context, m *ModuleResult, compileErr error) error {
	if m.isFromCache && ctx.Err() == nil {
		if err := p.analyzeModule(ctx, m); err != nil {
			return err
		}
	}
	if m.brands.hasErrors() {
		return ErrDiagnostics
	}
	return compileErr
}

// resolveOutputPaths returns the value of go build's -o flag for output, and the path of each brand's binary.
func (p *Project) resolveOutputPaths(output string) (flag string, binaries []string, _ error) {
	output = cmp.Or(output, "dist/")
	hasSeparator := strings.HasSuffix(filepath.ToSlash(output), "/")
	if output = p.options.ResolvePath(output); hasSeparator || files.IsDir(output) {
		for _, b := range p.Brands {
			binaries = append(binaries, filepath.Join(output, p.options.Target.ExecutableName(b.Name())))
		}
		return output + string(filepath.Separator), binaries, nil
	}
	if len(p.Brands) > 1 {
		return "", nil, fmt.Errorf("-o names one file, but %d brands match; end -o with a slash to name a directory", len(p.Brands))
	}
	return output, []string{output}, nil
}

// compileBrands builds brands, which belong to m, into output. overlay is the value of go build's -overlay flag, or empty.
func (p *Project) compileBrands(ctx context.Context, m *ModuleResult, brands brandList, output, overlay string) error {
	defer p.options.StartStep("compiling")()
	settings, err := m.Module.QueryToolchain(ctx)()
	if err != nil {
		return err
	}
	for _, batch := range brands.groupByTags() {
		var packages []string
		for _, b := range batch {
			packages = append(packages, b.getMainPackage())
		}
		command := m.Module.NewBuildCommand(batch[0].getBuildTags())
		command.Overlay = overlay
		if err := command.Build(ctx, settings, output, packages...); err != nil {
			return err
		}
	}
	return nil
}

// ExecBinary replaces this process with a binary that Build returned. Where the
// system cannot replace a process, it runs the binary and returns its exit status.
func ExecBinary(binary string, args, env []string) (exitStatus int, err error) {
	return launch.ReplaceProcess(binary, args, env)
}
