package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/project"
)

func (a *app) newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [MANIFEST]...",
		Short: "Report all errors and stale generated code; only --fix changes files",
	}
	format := addFormatFlag(cmd, "text", "json", "github")
	cmd.Flags().BoolVar(&a.options.Locked, "locked", false, "also fail if the project has never been generated")
	shouldFix := cmd.Flags().Bool("fix", false, "correct unambiguous typos in the project's files, then check again")
	a.addTargetFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		for round, changed := 0, true; changed && err == nil; round++ {
			err = a.withProject(cmd.Context(), args, func(p *project.Project) error {
				result, err := p.Analyze(cmd.Context())
				if err != nil {
					return err
				}
				checkErr := p.Check(result)
				if changed = false; *shouldFix && round < maxFixRounds {
					if changed, err = a.applyFixes(planFixes(result)); changed || err != nil {
						return err
					}
				}
				return errors.Join(a.printCheckResult(result, format.value), checkErr)
			})
		}
		return err
	}
	return cmd
}

// printCheckResult prints result's diagnostics in format, and the names of the brands that have no errors.
func (a *app) printCheckResult(result *project.Result, format string) error {
	switch format {
	case "json":
		return printJSON(a.newCheckResult(result))
	case "github":
		newGitHubPrinter(a.options.Dir).WriteGitHub(os.Stdout, result.Diagnostics())
	}
	a.printDiagnostics(result)
	for _, b := range result.Brands {
		if !b.Diagnostics.HasErrors() {
			fmt.Println("ok", b.Name())
		}
	}
	return nil
}

// newGitHubPrinter returns a printer for annotations, whose paths are relative to the repository root regardless of
// the step's working directory dir.
func newGitHubPrinter(dir string) diag.Printer {
	return diag.Printer{Dir: cmp.Or(os.Getenv("GITHUB_WORKSPACE"), dir)}
}

type checkResult struct {
	OK     bool          `json:"ok"`
	Brands []brandResult `json:"brands"`
	// Diagnostics has no duplicates, even if several brands share a diagnostic.
	Diagnostics []diag.Record `json:"diagnostics"`
}

type brandResult struct {
	Name     string `json:"name"`
	Manifest string `json:"manifest"`
	OK       bool   `json:"ok"`
}

func (a *app) newCheckResult(result *project.Result) checkResult {
	output := checkResult{OK: result.Err() == nil, Diagnostics: a.newPrinter().ToRecords(planFixes(result).Diagnostics)}
	for _, b := range result.Brands {
		output.Brands = append(output.Brands, brandResult{b.Name(), filepath.ToSlash(a.newPrinter().FormatPath(b.Manifest.File)), !b.Diagnostics.HasErrors()})
	}
	return output
}

func printJSON[T any](value T) error {
	enc := json.NewEncoder(os.Stdout)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}
