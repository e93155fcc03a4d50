package runner

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
)

// A standaloneTB implements the methods of [testing.TB] that package bubtest calls, outside a test binary.
type standaloneTB struct {
	testing.TB
	ctx      context.Context
	tempDir  string
	cleanups []func()
	errors   []string
}

// runWithTB calls run and then its cleanups, and returns the errors that they reported. TempDir returns tempDir.
func runWithTB(ctx context.Context, tempDir string, run func(*standaloneTB)) []string {
	ctx, cancel := context.WithCancel(ctx)
	t := &standaloneTB{ctx: ctx, tempDir: tempDir}
	done := make(chan struct{})
	go func() { // Fatalf ends this goroutine.
		defer close(done)
		run(t)
	}()
	<-done
	cancel()
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.errors
}

func (t *standaloneTB) Helper()                  {}
func (t *standaloneTB) Logf(string, ...any)      {}
func (t *standaloneTB) Context() context.Context { return t.ctx }
func (t *standaloneTB) TempDir() string          { return t.tempDir }
func (t *standaloneTB) Cleanup(cleanup func())   { t.cleanups = append(t.cleanups, cleanup) }
func (t *standaloneTB) Failed() bool             { return len(t.errors) > 0 }

func (t *standaloneTB) Errorf(format string, args ...any) {
	t.errors = append(t.errors, fmt.Sprintf(format, args...))
}

func (t *standaloneTB) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}
