package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/cli"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
	"github.com/bubgen/bubgen/runtime/settings"
)

// An Agent is a wired distribution, ready to run turns.
type Agent struct {
	bub.Host
	shutDown func(context.Context) error
}

// Start wires d for a program that runs turns itself. The caller must close the agent.
func Start(d Distribution, p Process) (*Agent, error) {
	a, err := newAssembly(d, p, "")
	if err != nil {
		return nil, err
	}
	if a.wiringErr != nil {
		return nil, errors.Join(a.wiringErr, a.shutDown(context.Background()))
	}
	return &Agent{a.host, a.shutDown}, nil
}

// Close waits for running turns until ctx is done, interrupts those that remain,
// and closes the stores and plugins in the reverse order of their construction.
func (a *Agent) Close(ctx context.Context) error { return a.shutDown(ctx) }

// An assembly is a host together with the result of wiring a distribution to it.
type assembly struct {
	host      *host
	wiring    *Wiring
	wiringErr error
	reporter  *report.Reporter
	logLevel  slog.LevelVar
}

// newAssembly wires d in the workspace dir. A wiring failure is stored in
// wiringErr and not returned, so that the config and onboard commands can fix it.
func newAssembly(d Distribution, p Process, dir string) (_ *assembly, err error) {
	d.Brand.Namespace = cmp.Or(d.Brand.Namespace, d.Brand.Name)
	h := &host{brand: d.Brand}
	if h.workspace, err = workspace.Resolve(p.resolvePath(dir)); err != nil {
		return nil, cli.UsageError{Err: err}
	}
	if h.home, err = p.resolveHome(d.Brand); err != nil {
		return nil, err
	}
	h.settings = settings.Load(settings.Options{
		Command: d.Brand.Name, Prefix: d.Brand.Var(""), Home: h.home, Workspace: h.workspace,
		Environ: p.Environ, Baked: d.Baked, Locked: d.Locked,
	})
	a := &assembly{host: h}
	a.logLevel.Set(slog.LevelWarn)
	log := report.NewLogger(p.Stderr, &a.logLevel, h.settings.Redact)
	h.catalogs = &workspace.Catalogs{Packed: d.Skills, Home: h.home, UserHome: settings.UserHome(p.getenv), Log: log}

	w := &Wiring{host: h, log: log, bindSettings: h.settings.Bind}
	a.wiring, a.reporter = w, &report.Reporter{Log: log, Redact: h.settings.Redact, Hooks: &w.hooks}
	h.connectComponents(&w.hooks, &w.config, a.reporter, p.Now, sync.OnceValue(a.checkReady))
	h.Policy = d.Tools
	w.addCloser = h.Closers.Add
	defaults := newDefaultHooks(h.Router, h.home)
	w.hooks = defaults
	a.wiringErr = w.runWireFunc(d)
	d.prependInstructions(&w.hooks)

	h.catalogs.PreferPacked = w.config.ProtectSkills
	a.logLevel.Set([]slog.Level{slog.LevelWarn, slog.LevelInfo, slog.LevelDebug}[min(max(w.config.Verbose, 0), 2)])
	h.HasAdmissionHooks = isReplaced(w.hooks.ResolveSession, defaults.ResolveSession) || isReplaced(w.hooks.AdmitMessage, defaults.AdmitMessage)
	h.ProbesReplicas = isReplaced(w.hooks.AdmitMessage, defaults.AdmitMessage) && !d.admitsOnlyTerminalMessages()
	h.HasDispatchHooks = isReplaced(w.hooks.DispatchOutbound, defaults.DispatchOutbound)
	h.hasModel = isReplaced(w.hooks.RunModelStream, defaults.RunModelStream)
	h.ResetQueue()
	return a, nil
}

func (a *assembly) shutDown(ctx context.Context) error {
	a.host.Queue().Close(ctx)
	return a.host.Closers.CloseAll()
}

// checkReady logs the settings' warnings, and returns the error that prevents all turns, if any.
func (a *assembly) checkReady() error {
	for _, warning := range a.host.settings.Warnings() {
		a.reporter.Log.Warn("settings warning", "detail", warning)
	}
	return cmp.Or(a.validateConfig(), a.host.settings.FindSecrets())
}

// validateConfig returns the errors of the settings, the wiring and the plugins' validators, one per line.
func (a *assembly) validateConfig() error {
	errs := []error{a.host.settings.Err(), a.wiringErr}
	if a.wiringErr == nil {
		errs = append(errs, checkRanges(&a.wiring.config), tools.CheckPatterns(&a.wiring.config))
	}
	for _, v := range a.wiring.validators {
		if err := safecall.CallWithRecover(v.validate); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", v.plugin, err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return a.reporter.ToUserError(&bub.Error{Kind: bub.ErrorConfig, Err: err})
	}
	return nil
}

// checkRanges returns an error for each of the kernel's settings that is below its minimum.
func checkRanges(c *bub.Config) error {
	var errs []error
	checkMinimum := func(name string, value, minimum float64) {
		if value < minimum {
			errs = append(errs, fmt.Errorf("%s is %v, but must be at least %v", name, value, minimum))
		}
	}
	checkMinimum("debounce_seconds", c.DebounceSeconds, 0)
	checkMinimum("max_wait_seconds", c.MaxWaitSeconds, 0)
	checkMinimum("active_time_window", c.ActiveTimeWindow, 0)
	checkMinimum("max_turns", float64(c.MaxTurns), 1)
	checkMinimum("max_waiting", float64(c.MaxWaiting), 1)
	checkMinimum("max_session_waiting", float64(c.MaxSessionWaiting), 1)
	checkMinimum("tools.approval_timeout", c.Tools.ApprovalTimeout.Seconds(), 0)
	checkMinimum("max_message_memory_mb", float64(c.MaxMessageMemoryMB), 0)
	checkMinimum("tape_retention_days", float64(c.TapeRetentionDays), 0)
	checkMinimum("shutdown_seconds", c.ShutdownSeconds, 0)
	return errors.Join(errs...)
}
