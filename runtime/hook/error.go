package hook

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
)

// A Site identifies one implementation as "plugin.Hook".
type Site string

// Plugin returns the name of the plugin.
func (s Site) Plugin() string {
	plugin, _, _ := strings.Cut(string(s), ".")
	return plugin
}

// Hook returns the name of the hook.
func (s Site) Hook() string {
	_, hook, _ := strings.Cut(string(s), ".")
	return hook
}

// WrapError attributes the non-nil err to s. An err that is itself an [*Error]
// was propagated from another site, and is returned unchanged.
//
//go:noinline
func (s Site) WrapError(err error) error {
	if _, ok := err.(*Error); ok { //nolint:errorlint // An *Error wrapped with more context belongs to this site.
		return err
	}
	return &Error{Site: s, Err: err}
}

// An Error is the failure of the implementation at Site.
type Error struct {
	Site Site
	Err  error
}

func (e *Error) Error() string {
	return fmt.Sprintf("plugin %s: %s: %v", e.Site.Plugin(), e.Site.Hook(), e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// IsFailure reports whether err is neither nil nor [Skip].
func IsFailure(err error) bool {
	return err != nil && !errors.Is(err, Skip)
}

// A Panic is a recovered panic.
type Panic struct {
	Value any
	Stack []byte
}

// Recovered converts a non-nil result of recover to an error. Call it in the
// deferred function, while the stack still includes the frame that panicked.
func Recovered(value any) *Panic { return &Panic{Value: value, Stack: debug.Stack()} }

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Recover stores a panic in *err as an [*Error] of *site. It must be deferred
// directly. A dispatch function updates *site before it calls each implementation.
func Recover(site *Site, err *error) {
	if value := recover(); value != nil {
		*err = site.WrapError(Recovered(value))
	}
}
