package kernel

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Wiring is the argument of [Distribution.Wire], which builds an agent with it.
type Wiring struct {
	// No field has a type from internal/: every generated package would compile the generic types that it reaches.
	host         bub.Host
	log          *slog.Logger
	bindSettings func(...settings.Field)
	addCloser    func(name string, closer io.Closer)

	config     bub.Config
	hooks      bub.Hooks
	validators []validator
}

type validator struct {
	plugin   string
	validate func() error
}

// Config returns the kernel's settings, for Configure to fill.
func (w *Wiring) Config() *bub.Config { return &w.config }

// Configure sets fields immediately. An invalid value fails the first turn, not the wiring.
func (w *Wiring) Configure(fields ...settings.Field) { w.bindSettings(fields...) }

// Validate registers validate to check plugin's settings before the first turn.
func (w *Wiring) Validate(plugin string, validate func() error) {
	w.validators = append(w.validators, validator{plugin, validate})
}

// Hooks returns the tables to assign. Those tagged "default" initially hold the
// kernel's implementation, which a replacement must call last.
func (w *Wiring) Hooks() *bub.Hooks { return &w.hooks }

// Host returns the agent, for constructors.
func (w *Wiring) Host() bub.Host { return w.host }

// Logger returns a plugin's logger.
func (w *Wiring) Logger(plugin string) *slog.Logger { return w.log.With("plugin", plugin) }

// CloseAtExit registers closer to be closed at exit, before those that were registered earlier.
func (w *Wiring) CloseAtExit(plugin string, closer io.Closer) {
	w.addCloser("plugin "+plugin, closer)
}

// Failed wraps err, which plugin's constructor returned, as a configuration error.
func (w *Wiring) Failed(plugin string, err error) error {
	return bub.Errorf(bub.ErrorConfig, "plugin %s: %w", plugin, err)
}

// runWireFunc calls d.Wire, and converts a panic to an error that names the plugin.
func (w *Wiring) runWireFunc(d Distribution) (err error) {
	defer func() {
		v := recover()
		if v == nil {
			return
		}
		err = hook.Recovered(v)
		if plugin, ok := findOutermostPlugin(d.Plugins); ok {
			err = w.Failed(plugin, err)
		}
	}()
	if d.Wire == nil {
		return errors.New("the distribution has no Wire function")
	}
	return d.Wire(w)
}

// findOutermostPlugin returns the member of plugins with the outermost frame on a panicking goroutine's stack.
func findOutermostPlugin(plugins []Plugin) (name string, found bool) {
	callers := make([]uintptr, 1024)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		for _, p := range plugins {
			// The linker escapes the dots in a path's last element.
			nameStart := strings.LastIndex(p.Package, "/") + 1
			if strings.HasPrefix(frame.Function, fmt.Sprint(p.Package[:nameStart], strings.ReplaceAll(p.Package[nameStart:], ".", "%2e"), ".")) {
				name, found = p.Name, true
			}
		}
	}
	return name, found
}
