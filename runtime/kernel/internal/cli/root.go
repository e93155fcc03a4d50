// Package cli implements an agent's built-in commands and runs its command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
)

// A Root is the top-level command, which runs the checks that precede every subcommand.
type Root struct {
	Brand          bub.Brand
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Log            *slog.Logger
	Config         Config
	// Doctor is added unless a plugin registers a command of that name.
	Doctor Doctor
	// RegisterCommands adds the plugins' commands.
	RegisterCommands hook.Each[bub.CommandArgs]
}

// Execute runs the member of commands, or the plugin's command, that args names.
func (r Root) Execute(ctx context.Context, args []string, commands ...*cobra.Command) error {
	root := &cobra.Command{
		Use:     r.Brand.Name,
		Short:   cmp.Or(r.Brand.Description, r.Brand.Name+" is an agent"),
		Version: cmp.Or(r.Brand.Version, defaultVersion),

		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: r.checkPreconditions,
	}
	root.SetIn(r.Stdin)
	root.SetOut(r.Stdout)
	root.SetErr(r.Stderr)
	addWorkspaceFlag(root.PersistentFlags())
	_ = root.MarkPersistentFlagDirname("workspace") // The flag exists.
	root.AddCommand(commands...)
	// A failure is not fatal: the built-in commands may be needed to fix it.
	if err := r.RegisterCommands.Call(ctx, bub.CommandArgs{Root: root}); err != nil {
		r.Log.Error("failed to register plugin commands", "error", err)
	}
	if !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == doctorCommand }) {
		root.AddCommand(r.Doctor.NewCommand())
	}
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.InitDefaultCompletionCmd(args...)
	commandRan := false
	trackRuns(root, &commandRan)

	command, err := root.ExecuteContextC(ctx)
	if _, isExpected := errors.AsType[*bub.Error](err); err == nil || isExpected || errors.Is(err, ErrEnvFileApproved) {
		return err
	}
	if _, isUsage := errors.AsType[UsageError](err); commandRan && !isUsage {
		return err
	}
	if r.Config.WiringErr != nil { // args may name a command of a plugin that was not constructed.
		return r.Config.Validate()
	}
	return UsageError{fmt.Errorf("%s\nsee '%s --help'", formatUsageError(root, err), command.CommandPath())}
}

// checkPreconditions fails if the wiring failed, except for the commands that are needed to fix it.
func (r Root) checkPreconditions(c *cobra.Command, _ []string) error {
	for c.HasParent() && c.Parent().HasParent() {
		c = c.Parent()
	}
	if slices.Contains([]string{"help", "completion", cobra.ShellCompRequestCmd, "version", "config", "onboard", doctorCommand}, c.Name()) {
		return nil
	}
	if c.Name() != "hooks" {
		if err := r.Config.promptToTrustEnvFile(c.Context(), r.Stdin, r.Stderr); err != nil {
			return err
		}
	}
	if r.Config.WiringErr != nil {
		return r.Config.Validate()
	}
	return nil
}

// formatUsageError returns the message of cobra's err, with a hint for Python Bub's plugin management commands.
func formatUsageError(root *cobra.Command, err error) string {
	for _, name := range []string{"install", "uninstall", "update"} {
		if prefix := fmt.Sprintf("unknown command %q for %q", name, root.Name()); strings.HasPrefix(err.Error(), prefix) {
			return prefix + ": plugins are chosen when the agent is built, so change its manifest and build it again"
		}
	}
	return strings.TrimSpace(err.Error())
}

// trackRuns sets *ran when the RunE of c or a subcommand starts. It distinguishes their errors from cobra's untyped usage errors.
func trackRuns(c *cobra.Command, ran *bool) {
	if run := c.RunE; run != nil {
		c.RunE = func(c *cobra.Command, args []string) error {
			*ran = true
			return run(c, args)
		}
	}
	for _, subcommand := range c.Commands() {
		trackRuns(subcommand, ran)
	}
}

func addWorkspaceFlag(flags *pflag.FlagSet) *string {
	return flags.StringP("workspace", "w", "", "the `directory` to work in (default: the current directory)")
}

// ParseWorkspaceFlag returns the value of --workspace in args. It is needed to
// construct the plugins, whose commands the full parse depends on.
func ParseWorkspaceFlag(args []string) string {
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return "" // During shell completion, the value may be incomplete.
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.BoolP("help", "h", false, "")
	dir := addWorkspaceFlag(flags)
	_ = flags.Parse(args) // The full parse reports errors.
	return *dir
}
