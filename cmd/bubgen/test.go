package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/scenario"
)

// maxRepeat limits --repeat.
const maxRepeat = 1000

func (a *app) newTestCommand() *cobra.Command {
	var options scenario.Options
	cmd := &cobra.Command{
		Use:   "test [MANIFEST]...",
		Short: "Run the scenarios in tests/*.toml against each agent",
		Long: `Run the scenarios in tests/*.toml beside each manifest and its bases, each in a new home and workspace.
A turn uses its scripted model steps, or else its recording. The exit status is 1 if any scenario fails.`,
		Example: "  bubgen test ./...\n  bubgen test --run refund --record\n  bubgen test --live --repeat 10",
	}
	format := addFormatFlag(cmd, "text", "json", "junit", "github")
	pattern := cmd.Flags().String("run", "", "run only the scenarios whose NAME or BRAND/NAME matches `REGEXP`")
	cmd.Flags().BoolVar(&options.Record, "record", false, "send the turns without model steps to the real model, and save its responses")
	cmd.Flags().BoolVar(&options.Live, "live", false, "send every turn to the real model, and report pass rates, tokens and cost")
	cmd.Flags().IntVar(&options.Repeat, "repeat", 1, "run each scenario `N` times")
	a.addGenerateFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := regexp.Compile(*pattern)
		switch {
		case err != nil:
			return usageError{fmt.Errorf("invalid --run: %w", err)}
		case options.Repeat < 1 || options.Repeat > maxRepeat:
			return usageError{fmt.Errorf("--repeat is %d, but must be between 1 and %d", options.Repeat, maxRepeat)}
		case options.Record && (options.Live || options.Repeat > 1):
			return usageError{errors.New("--record cannot be combined with --live or --repeat")}
		}
		return a.withProject(cmd.Context(), args, func(p *project.Project) error {
			report := scenario.Report{Printer: a.newPrinter()}
			result, err := p.AnalyzeCached(cmd.Context())
			if err == nil {
				report.Results, err = p.Test(cmd.Context(), result, filter, options)
			}
			if a.printDiagnostics(result); err != nil && !errors.Is(err, project.ErrDiagnostics) {
				return err
			}
			if err == nil && len(report.Results) == 0 {
				if *pattern != "" {
					return fmt.Errorf("no scenario matches --run %q", *pattern)
				}
				fmt.Fprintln(a.options.Progress, "there are no scenarios; create one with: bubgen new test NAME")
			}
			if err := cmp.Or(printTestReport(report, result.Diagnostics(), format.value), err); err != nil || report.CountFailures() == 0 {
				return err
			}
			return exitStatus(exitFailure)
		})
	}
	return cmd
}

// printTestReport prints report in format. diagnostics are those of the build.
func printTestReport(report scenario.Report, diagnostics diag.List, format string) error {
	switch format {
	case "json":
		return printJSON(report.ToJSON(diagnostics))
	case "junit":
		if !diagnostics.HasErrors() {
			return report.WriteJUnit(os.Stdout)
		}
	case "github":
		annotations := scenario.Report{Results: report.Results, Printer: newGitHubPrinter(report.Printer.Dir)}
		annotations.Printer.WriteGitHub(os.Stdout, diagnostics)
		annotations.WriteGitHub(os.Stdout)
	}
	if len(report.Results) > 0 {
		report.WriteText(os.Stdout)
	}
	return nil
}
