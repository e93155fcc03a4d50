// Command bubgen builds a statically wired agent from a bub.toml.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/project"
)

// The exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is an invalid argument or flag. It exits with exitUsage.
type usageError struct{ error }

// An exitStatus is an error that makes bubgen exit with that status and print nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// app holds the options that all commands share.
type app struct {
	options project.Options
	// argsParsed is set once cobra has validated the arguments. An earlier error is a usage error.
	argsParsed bool
}

func main() { os.Exit(runCLI(os.Args[1:])) }

func runCLI(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	a := new(app)
	root := a.newRootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	_, isUsageError := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case isUsageError || !a.argsParsed:
		fmt.Fprintf(os.Stderr, "bubgen: %v\nsee: %s --help\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "bubgen: interrupted")
	default:
		a.printError(err)
	}
	return exitFailure
}

func (a *app) printError(err error) {
	if diagnostics, hasPositions := errors.AsType[diag.List](err); hasPositions {
		a.newPrinter().WriteText(a.options.Progress, diagnostics)
	} else if !errors.Is(err, project.ErrDiagnostics) { // The command has already printed the diagnostics.
		fmt.Fprintln(a.options.Progress, "bubgen:", err)
	}
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bubgen",
		Short: "Build a statically wired agent from a bub.toml",
		Long: `bubgen reads the plugins and skills that a bub.toml lists, checks them, and
builds one binary in which every hook is an ordinary function call.

MANIFEST is a file, a directory with a bub.toml, DIR/... for all manifests under DIR,
or the name of a shipped distribution. The default is the current directory.`,
		Version:           bubgen.GetVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.initOptions() },
	}
	root.AddCommand(a.newBuildCommand(), a.newRunCommand(), a.newGenerateCommand(), a.newCheckCommand(), a.newTestCommand(), a.newExplainCommand(), a.newAuditCommand(), a.newReleaseCommand(), newVersionCommand())
	root.AddCommand(a.newInitCommand(), a.newScaffoldCommand(), a.newAddCommand(), a.newRemoveCommand(), a.newUpdateCommand(), a.newListCommand())
	registerManifestCompletion(root)
	return root
}

func (a *app) initOptions() (err error) {
	a.argsParsed = true
	cache, err := os.UserCacheDir()
	if err != nil { // A CI job may have no home directory.
		cache = os.TempDir()
	}
	a.options.CacheDir, a.options.Env, a.options.Progress = filepath.Join(cache, "bubgen"), os.Environ(), os.Stderr
	a.options.Dir, err = os.Getwd()
	return err
}

func (a *app) newPrinter() diag.Printer { return diag.Printer{Dir: a.options.Dir} }

// withProject opens the project that args name, calls fn, and closes the project.
func (a *app) withProject(ctx context.Context, args []string, fn func(*project.Project) error) error {
	p, err := project.Open(ctx, a.options, args)
	if err != nil {
		return err
	}
	err = fn(p)
	return errors.Join(err, p.Close())
}

// withSingleBrand is like withProject, but returns a usage error unless args match exactly one brand.
func (a *app) withSingleBrand(ctx context.Context, args []string, fn func(*project.Project) error) error {
	return a.withProject(ctx, args, func(p *project.Project) error {
		if len(p.Brands) != 1 {
			return usageError{fmt.Errorf("this command takes one manifest, and %d match", len(p.Brands))}
		}
		return fn(p)
	})
}

// printDiagnostics prints result's diagnostics and, if there are several brands, the names of those with errors.
func (a *app) printDiagnostics(result *project.Result) {
	a.newPrinter().WriteText(a.options.Progress, result.Diagnostics())
	for _, b := range result.Brands {
		if len(result.Brands) > 1 && b.Diagnostics.HasErrors() {
			fmt.Fprintf(a.options.Progress, "FAIL %s (%s)\n", b.Name(), a.newPrinter().FormatPath(b.Manifest.File))
		}
	}
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print bubgen's version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Println("bubgen version", bubgen.GetVersion()) },
	}
}

// A choiceFlag is a flag whose value is one of choices. The default is the first.
type choiceFlag struct {
	value   string
	choices []string
}

func addFormatFlag(cmd *cobra.Command, choices ...string) *choiceFlag {
	c := &choiceFlag{choices[0], choices}
	cmd.Flags().Var(c, "format", "output format")
	registerFlagCompletion(cmd, "format", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choiceFlag) String() string { return c.value }
func (c *choiceFlag) Type() string   { return strings.Join(c.choices, "|") }

func (c *choiceFlag) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return fmt.Errorf("use one of: %s", strings.Join(c.choices, ", "))
	}
	c.value = value
	return nil
}
