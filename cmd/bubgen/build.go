package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
)

func (a *app) newBuildCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build [MANIFEST]...",
		Short: "Generate and compile agents, into dist/",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withProject(cmd.Context(), args, func(p *project.Project) error {
				binaries, _, err := a.buildProject(cmd.Context(), p, output)
				a.printPaths(binaries)
				return err
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the binary to `FILE`, or into a directory if it ends in a slash")
	a.addTargetFlag(cmd)
	a.addGenerateFlags(cmd)
	return cmd
}

// buildProject analyzes and builds p, and prints its diagnostics. result is never nil.
func (a *app) buildProject(ctx context.Context, p *project.Project, output string) (binaries []string, result *project.Result, err error) {
	if result, err = p.AnalyzeCached(ctx); err == nil {
		binaries, err = p.Build(ctx, result, output)
	}
	a.printDiagnostics(result)
	return binaries, result, err
}

func (a *app) newGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate [MANIFEST]...",
		Short: "Write the generated code, go.mod and the SDK, without compiling",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withProject(cmd.Context(), args, func(p *project.Project) error {
				result, err := p.Analyze(cmd.Context())
				if err == nil {
					err = p.Generate(cmd.Context(), result)
				}
				if a.printDiagnostics(result); err != nil {
					return err
				}
				for _, b := range p.Brands {
					fmt.Println(a.newPrinter().FormatPath(b.Manifest.MainDir()))
				}
				return nil
			})
		},
	}
	a.addTargetFlag(cmd)
	a.addGenerateFlags(cmd)
	return cmd
}

func (a *app) addGenerateFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.options.Locked, "locked", false, "fail if go.mod, go.sum or generated code would change")
	cmd.Flags().BoolVar(&a.options.Downgrade, "downgrade", false, "replace the project's SDK even if it is newer than this bubgen")
}

func (a *app) addTargetFlag(cmd *cobra.Command) {
	cmd.Flags().Func("target", "the `OS/ARCH` to build for (default: the host's)", func(text string) error {
		target, ok := manifest.ParseTarget(text)
		if !ok {
			return errors.New("expected a Go OS/ARCH pair, such as linux/arm64")
		}
		a.options.Target = target
		return nil
	})
	registerFlagCompletion(cmd, "target", cobra.FixedCompletions(manifest.KnownTargets(), cobra.ShellCompDirectiveNoFileComp))
}
