package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/ask"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Config implements the config and onboard commands.
type Config struct {
	Settings *settings.Store
	// WiringErr is the error that the distribution's Wire function returned.
	WiringErr error
	// Validate returns every configuration error, including WiringErr.
	Validate func() error
}

// NewCommand returns the config command.
func (cfg Config) NewCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "config [SETTING|SECTION]",
		Short: "Show each setting, its value and its source",
		Args:  cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return cfg.listKeys(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(c *cobra.Command, args []string) error {
			defer cfg.printDiagnostics(c.ErrOrStderr(), c.Root().Name())
			list, printList := cfg.Settings.List(), printSettingsTable
			if len(args) > 0 {
				list, printList = slices.DeleteFunc(list, func(s settings.Setting) bool { return !strings.HasPrefix(s.Key+".", args[0]+".") }), printSettingDetails
				if len(list) == 0 {
					return cfg.newUnknownSettingError(args[0])
				}
			}
			if asJSON {
				return printJSON(c.OutOrStdout(), list)
			}
			return printList(c.OutOrStdout(), list)
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	c.AddCommand(&cobra.Command{
		Use:   "trust",
		Short: "Approve the current content of the workspace's .env",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if err := cfg.Settings.Trust(); err != nil {
				return err
			}
			file, _ := cfg.Settings.EnvFile()
			_, err := fmt.Fprintf(c.OutOrStdout(), "Approved %s, which sets: %s\n", file.Path, strings.Join(file.Names, ", "))
			return err
		},
	})
	return c
}

func (cfg Config) listKeys() (keys []string) {
	for _, s := range cfg.Settings.List() {
		keys = append(keys, s.Key)
	}
	return keys
}

func (cfg Config) newUnknownSettingError(key string) error {
	if match, ok := suggest.FindClosestMatch(key, append(cfg.listKeys(), "trust")); ok {
		return UsageError{fmt.Errorf("unknown setting %q; did you mean %q?", key, match)}
	}
	return UsageError{fmt.Errorf("unknown setting %q", key)}
}

func (cfg Config) printDiagnostics(w io.Writer, program string) {
	for _, warning := range cfg.Settings.Warnings() {
		fmt.Fprintf(w, "%s: warning: %s\n", program, warning)
	}
	if err := cfg.Validate(); err != nil {
		printError(w, program, err)
	}
}

func printSettingsTable(w io.Writer, list []settings.Setting) error {
	const maxValueWidth = 48
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SETTING\tVALUE\tSOURCE")
	for _, s := range list {
		value := []rune(tools.CollapseWhitespace(s.Value))
		if len(value) > maxValueWidth {
			value = append(value[:maxValueWidth-1], '…')
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Key, string(value), formatSource(s))
	}
	return table.Flush()
}

func printSettingDetails(w io.Writer, list []settings.Setting) error {
	parts := make([]string, len(list))
	for i, s := range list {
		parts[i] = fmt.Sprintf("%s: %s\n  value:    %s\n  source:   %s\n  variable: %s\n", s.Key, tools.CollapseWhitespace(s.Help), s.Value, formatSource(s), s.Variable)
	}
	_, err := io.WriteString(w, strings.Join(parts, "\n"))
	return err
}

func formatSource(s settings.Setting) string {
	if s.Locked {
		return s.Source + " (locked)"
	}
	return s.Source
}

// ErrEnvFileApproved requests that the command line be run again, with the settings of the approved .env.
// Users see its message only if the second run returns it too.
var ErrEnvFileApproved = errors.New("the workspace's .env changed while it was being approved; run the command again")

// promptToTrustEnvFile asks for approval of a .env that would block turns, if in and out are a terminal.
func (cfg Config) promptToTrustEnvFile(ctx context.Context, in io.Reader, out io.Writer) error {
	file, _ := cfg.Settings.EnvFile()
	if !file.Blocking {
		return nil
	}
	asker := ask.New(in, out)
	if !asker.IsInteractive() {
		return nil
	}
	title := fmt.Sprintf("%s sets %s.\nSuch a file can send your keys to another host. Have you read it, and do you trust it?",
		file.Path, strings.Join(file.Names, ", "))
	answer, err := asker.Ask(ctx, bub.Question{Title: title, Choices: []string{"yes", "no"}, Default: "no"})
	if err == nil && answer == "yes" {
		if err = cfg.Settings.Trust(); err == nil {
			return ErrEnvFileApproved
		}
	}
	if err != nil {
		return &bub.Error{Kind: bub.ErrorConfig, Err: err}
	}
	return nil
}
