package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A harness runs suites and collects their rows. As in a test, a fatal error ends the current
// suite.
type harness struct {
	testing.TB // Nil. With the methods below, it lets a harness be passed to package pgtest.
	options
	ctx      context.Context
	root     string
	programs map[string]string // The paths of the binaries built so far, by name.
	cleanups []func()
	rows     []row
}

// A suiteFailure is the panic value that ends a suite.
type suiteFailure struct{ error }

// A skipError reports that a required program is not installed.
type skipError struct{ error }

func (h *harness) Helper()                           {}
func (h *harness) Cleanup(f func())                  { h.cleanups = append(h.cleanups, f) }
func (h *harness) Fatal(args ...any)                 { h.assertNoError(errors.New(fmt.Sprint(args...))) }
func (h *harness) Fatalf(format string, args ...any) { h.assertNoError(fmt.Errorf(format, args...)) }
func (h *harness) Skip(args ...any)                  { h.assertNoError(skipError{errors.New(fmt.Sprint(args...))}) }

func (h *harness) assertNoError(err error) {
	if err != nil {
		panic(suiteFailure{err})
	}
}

// runSuite runs f and then its cleanups, and returns the error that ended it, if any.
func (h *harness) runSuite(f func(*harness)) (err error) {
	outer := h.cleanups
	h.cleanups = nil
	defer func() {
		recovered := recover()
		for _, cleanup := range slices.Backward(h.cleanups) {
			cleanup()
		}
		h.cleanups = outer
		if f, ok := recovered.(suiteFailure); ok {
			err = f.error
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	f(h)
	return nil
}

// assertContains ends the suite unless got contains expected.
func (h *harness) assertContains(got, expected string) {
	if !strings.Contains(got, expected) {
		h.Fatalf("expected %.200q, got %.1000q", expected, got)
	}
}

// createDir creates an empty directory whose name starts with name, and returns its absolute
// path.
func (h *harness) createDir(name string) string {
	dir, err := os.MkdirTemp(h.root, name+"-")
	h.assertNoError(err)
	dir, err = filepath.Abs(dir)
	h.assertNoError(err)
	return dir
}

// writeFile creates a file and its parent directories, and returns its path.
func (h *harness) writeFile(dir, name, content string) string {
	path := filepath.Join(dir, name)
	h.assertNoError(os.MkdirAll(filepath.Dir(path), 0o700))
	h.assertNoError(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// buildProgram builds the main package pkg of module with bubgen's flags, and returns the
// binary's path. The result is cached.
func (h *harness) buildProgram(module, pkg string) string {
	if h.programs[pkg] == "" {
		path := filepath.Join(h.createDir("bin"), filepath.Base(pkg))
		if output, err := newGoBuildCommand(module, path, pkg).toExecCmd(h.ctx).CombinedOutput(); err != nil {
			h.Fatalf("building %s: %w\n%s", pkg, err, output)
		}
		h.programs[pkg] = path
	}
	return h.programs[pkg]
}

// generateName returns a random identifier, which cannot be in any cache.
func generateName() string { return "x" + strings.ToLower(rand.Text()[:12]) }

// repeatFormat concatenates n expansions of format, each with its index as the argument.
func repeatFormat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}
