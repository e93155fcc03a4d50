package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/explain"
	"github.com/bubgen/bubgen/gen/project"
)

func (a *app) newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [MANIFEST]",
		Short: "Show each hook's call order, and the tools, skills and settings",
		Args:  cobra.MaximumNArgs(1),
	}
	format := addFormatFlag(cmd, "text", "json", "mermaid")
	a.addTargetFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withSingleBrand(cmd.Context(), args, func(p *project.Project) error {
			result, err := p.Analyze(cmd.Context())
			if a.printDiagnostics(result); err != nil || result.Err() != nil {
				return cmp.Or(err, result.Err())
			}
			b := result.Brands[0]
			report := explain.NewReport(b.Plan, func(pos diag.Pos) string { return a.newPrinter().FormatPos(b.Module.UnstagePos(pos)) })
			switch format.value {
			case "json":
				return printJSON(report)
			case "mermaid":
				report.WriteMermaid(os.Stdout)
			default:
				report.WriteText(os.Stdout)
			}
			return nil
		})
	}
	return cmd
}
