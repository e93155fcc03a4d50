package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bubgen/bubgen/gen/audit"
	"github.com/bubgen/bubgen/gen/edit"
	"github.com/bubgen/bubgen/gen/project"
)

func (a *app) newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [MANIFEST]...",
		Short: "Show what each plugin can do, and how that differs from bub.lock",
		Long: `Show each plugin's hooks, tools and capabilities, and how they differ from bub.lock.
The exit status is 1 if a plugin has more than its entry. Only --accept changes files.`,
	}
	format := addFormatFlag(cmd, "text", "json", "markdown")
	accept := cmd.Flags().Bool("accept", false, "record the plugins in bub.lock as they are, and generate the code")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.options.AuditAll = true
		return a.withProject(cmd.Context(), args, func(p *project.Project) error {
			result, err := p.Analyze(cmd.Context())
			report := audit.Report{OK: *accept || result.Err() == nil, Plugins: result.ListAudits()}
			if result.AcceptDifferences(); err == nil && *accept { // Without Generate, it changes only result.
				err = p.Generate(cmd.Context(), result)
			}
			if a.printDiagnostics(result); err != nil || result.Err() != nil {
				return cmp.Or(err, result.Err())
			}
			switch format.value {
			case "json":
				err = report.WriteJSON(os.Stdout)
			case "markdown":
				report.WriteMarkdown(os.Stdout)
			default:
				report.WriteText(os.Stdout)
			}
			if err == nil && !report.OK {
				err = errors.New("a plugin has more than bub.lock records; review the differences, then run again with --accept")
			}
			return err
		})
	}
	return cmd
}

func addAcceptFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("accept", false, "proceed even if a plugin gains a hook, a tool or a capability")
}

// confirmReview returns an error if review needs approval, isAccepted is false, and the user does not confirm it at a terminal.
func (a *app) confirmReview(ctx context.Context, review edit.Review, isAccepted bool) error {
	if !review.NeedsApproval || isAccepted {
		return nil
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		answer := a.newPrompter(ctx, "").readAnswer("Accept these additions? [y/N] ", func(string) error { return nil })
		if strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes") {
			return nil
		}
	}
	return errors.New("a plugin is new or has more than bub.lock records, so no files were changed; review the differences, then run again with --accept")
}
