package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

const doctorCommand = "doctor"

// Doctor implements the doctor command.
type Doctor struct {
	Config        Config
	OpenTapes     func(context.Context) (tape.Store, error)
	OpenRecords   func(context.Context) (record.Store, error)
	DiagnoseSetup hook.All[bub.NoArgs, []bub.Finding]
}

// NewCommand returns the doctor command.
func (d Doctor) NewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   doctorCommand,
		Short: "Check the settings, the stores and the plugins, and say how to fix each problem",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			findings := d.checkSettings(c.Root().Name())
			if d.Config.WiringErr == nil { // Otherwise the plugins have not been constructed.
				findings = slices.Concat(findings, []bub.Finding{d.checkTapes(c.Context()), d.checkRecords(c.Context())}, d.checkPlugins(c.Context()))
			}
			return d.printFindings(c, findings)
		},
	}
}

func (d Doctor) checkSettings(program string) (findings []bub.Finding) {
	if err := d.Config.Validate(); err != nil {
		for line := range strings.Lines(err.Error()) { // Each line is a separate error, with its fix.
			findings = append(findings, bub.Finding{Subject: "settings", Severity: bub.SeverityError, Detail: line})
		}
	}
	for _, warning := range d.Config.Settings.Warnings() {
		findings = append(findings, bub.Finding{Subject: "settings", Severity: bub.SeverityWarning, Detail: warning})
	}
	for _, key := range d.Config.Settings.ListUnrelatedKeys() {
		findings = append(findings, bub.Finding{
			Subject: "settings", Severity: bub.SeverityWarning, Detail: key + " is not a setting of " + program + ", and is ignored",
			Fix: "remove it, unless another agent shares the file; `" + program + " config` lists the settings",
		})
	}
	if findings == nil {
		return []bub.Finding{{Subject: "settings", Detail: "every value is valid"}}
	}
	return findings
}

func (d Doctor) checkTapes(ctx context.Context) bub.Finding {
	store, err := d.OpenTapes(ctx)
	if _, isInMemory := store.(*tape.Memory); isInMemory {
		return bub.Finding{
			Subject: "tape store", Severity: bub.SeverityWarning, Detail: "history is kept in memory, and is lost at exit",
			Fix: "build the agent with the plugin filetape, sqlite or postgres",
		}
	}
	if err == nil {
		for _, err = range store.List(ctx) {
			break
		}
	}
	return newStoreFinding("tape store", "opens, and can be read", err)
}

func (d Doctor) checkRecords(ctx context.Context) bub.Finding {
	store, err := d.OpenRecords(ctx)
	if err == nil {
		var lease record.Lease
		if lease, err = store.TryLease(ctx, doctorCommand); err == nil {
			err = lease.Release(ctx)
		} else if errors.Is(err, record.ErrHeld) {
			err = nil
		}
	}
	return newStoreFinding("record store", "opens, and grants a lease", err)
}

func newStoreFinding(subject, successDetail string, err error) bub.Finding {
	if err == nil {
		return bub.Finding{Subject: subject, Detail: successDetail}
	}
	return bub.Finding{
		Subject: subject, Severity: bub.SeverityError, Detail: err.Error(),
		Fix: "check the store's settings, and that its directory is writable or its server is running",
	}
}

func (d Doctor) checkPlugins(ctx context.Context) []bub.Finding {
	results, err := d.DiagnoseSetup.Call(ctx, bub.NoArgs{})
	findings := slices.Concat(results...)
	if err != nil {
		findings = append(findings, bub.Finding{Subject: "plugins", Severity: bub.SeverityError, Detail: err.Error()})
	}
	return findings
}

// printFindings prints a table of findings, and returns an error if any has SeverityError.
func (d Doctor) printFindings(c *cobra.Command, findings []bub.Finding) error {
	formatText := func(text string) string { return tools.CollapseWhitespace(d.Config.Settings.Redact(text)) }
	table := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
	errorCount := 0
	for _, f := range findings {
		label := "ok"
		switch f.Severity {
		case bub.SeverityWarning:
			label = "warning"
		case bub.SeverityError:
			label = "error"
			errorCount++
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", label, formatText(f.Subject), formatText(f.Detail))
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\tfix: %s\n", formatText(f.Fix))
		}
	}
	if err := table.Flush(); err != nil || errorCount == 0 {
		return err
	}
	return bub.Errorf(bub.ErrorConfig, "%d of %d checks failed", errorCount, len(findings))
}
