package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/cli"
	"github.com/bubgen/bubgen/runtime/kernel/internal/queue"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
)

// releasedAs overrides the brand's version. A release sets it with -ldflags, so
// that the generated code does not change with each tag.
var releasedAs string

// releasedRevision identifies the source of a release, which sets it with -ldflags.
var releasedRevision string

// Main runs this process's command line, and returns its exit status. The first
// SIGINT or SIGTERM starts a graceful shutdown, and the second kills the process.
// The caller must exit afterwards, because signal handling is not restored.
func Main(d Distribution) int {
	d.Brand.Version = cmp.Or(releasedAs, d.Brand.Version)
	// Registering the signal handler starts two threads, so it runs concurrently with the wiring.
	ctx, registration := newSignalContext()
	if wire := d.Wire; wire != nil {
		d.Wire = func(w *Wiring) error {
			defer registration.Wait()
			return wire(w)
		}
	}
	dir, err := os.Getwd()
	if err != nil {
		return cli.ReportExit(os.Stderr, d.Brand.Name, fmt.Errorf("cannot get the current directory: %w", err))
	}
	p := Process{Environ: os.Environ(), Dir: dir, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Now: time.Now}
	return Execute(ctx, d, p, os.Args[1:]...)
}

// newSignalContext returns a context that the first signal after registration cancels.
func newSignalContext() (_ context.Context, registration *sync.WaitGroup) {
	ctx, cancel := context.WithCancelCause(context.Background())
	registration = new(sync.WaitGroup)
	registration.Go(func() {
		signalCtx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		context.AfterFunc(signalCtx, func() {
			stop()
			cancel(context.Cause(signalCtx))
		})
	})
	return ctx, registration
}

// Execute runs the command line args, which excludes the program's name, until ctx
// is done. It returns the exit status: 0, 1 for a failure, or 2 for a usage error.
func Execute(ctx context.Context, d Distribution, p Process, args ...string) int {
	err := executeOnce(ctx, d, p, args)
	if errors.Is(err, cli.ErrEnvFileApproved) { // The plugins were constructed without that file's settings.
		err = executeOnce(ctx, d, p, args)
	}
	return cli.ReportExit(p.Stderr, d.Brand.Name, err)
}

func executeOnce(ctx context.Context, d Distribution, p Process, args []string) error {
	a, err := newAssembly(d, p, cli.ParseWorkspaceFlag(args))
	if err != nil {
		return err
	}
	err = a.waitForCommand(ctx, safecall.CallAsync(func() error { return a.runCommandLine(ctx, d, p, args) }))

	shutdownCtx, cancel := a.host.NewShutdownContext()
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	a.host.Queue().WaitUntilIdle(shutdownCtx) // A command may have queued messages, as schedule.trigger does.
	if closeErr := a.shutDown(shutdownCtx); closeErr != nil && err == nil {
		err = &bub.Error{Kind: bub.ErrorUnknown, Err: closeErr}
	} else if closeErr != nil {
		a.reporter.Log.Error("failed to close the agent", "error", closeErr)
	}
	return a.reporter.ToUserError(err)
}

// runCommandLine connects the built-in commands to the host's components, and runs args.
func (a *assembly) runCommandLine(ctx context.Context, d Distribution, p Process, args []string) error {
	h, hooks := a.host, &a.wiring.hooks
	plugins := make([]cli.PluginReport, len(d.Plugins))
	for i, plugin := range d.Plugins {
		plugins[i] = cli.PluginReport{Name: plugin.Name, Package: plugin.Package}
	}
	config := cli.Config{Settings: h.settings, WiringErr: a.wiringErr, Validate: a.validateConfig}
	root := cli.Root{
		Brand: h.brand, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
		Log: a.reporter.Log, Config: config, RegisterCommands: hooks.RegisterCLICommands,
		Doctor: cli.Doctor{Config: config, OpenTapes: h.Tapes, OpenRecords: h.Records, DiagnoseSetup: hooks.DiagnoseSetup},
	}
	run := &cli.Run{RunTurn: cli.WithDefaultSession(h, h.Admitter.CheckReady), Settings: h.settings, ResolvePath: p.resolvePath, Now: p.Now}
	return run.PrintOutcome(root.Execute(ctx, args,
		run.NewCommand(),
		cli.Gateway{Settings: h.settings, LogLevel: &a.logLevel, Serve: h.Serve, ListChannels: h.ListChannels}.NewCommand(),
		config.NewCommand(),
		config.NewOnboardCommand(hooks.OnboardConfig, hooks.ValidateOnboarding, a.reporter.ToUserError),
		cli.NewHooksCommand(d.formatHooks),
		cli.NewVersionCommand(h.brand, releasedRevision, plugins, d.Skills),
		cli.Tapes{Settings: h.settings, Workspace: h.workspace, OpenStore: h.Tapes, WithTapeLock: h.Queue().WithTapeLock, ResolvePath: p.resolvePath}.NewCommand(),
	))
}

// waitForCommand returns the result from done. Once ctx is done, it waits with a
// timeout, which includes shutdown_seconds if a gateway is running.
func (a *assembly) waitForCommand(ctx context.Context, done <-chan error) error {
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	timeout := queue.CancelTimeout
	if a.host.IsServing() {
		timeout = queue.SecondsToDuration(a.wiring.config.ShutdownSeconds) + 4*queue.CancelTimeout
	}
	select {
	case err := <-done:
		return err
	case <-time.After(timeout):
		return fmt.Errorf("interrupted: command did not exit within %v of the signal", timeout)
	}
}
