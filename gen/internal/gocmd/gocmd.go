// Package gocmd runs the go command with the same flags for loading and building, so that no package is compiled
// twice and binaries are reproducible.
package gocmd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/manifest"
)

// Go configures the go command for one module.
type Go struct {
	// Dir is the module's root.
	Dir string
	// Env is the user's environment.
	Env    []string
	Target manifest.Target
	Tags   []string
	// Mod is the value of -mod.
	Mod string
	// ModFile and Overlay are the values of -modfile and -overlay, if not empty.
	ModFile, Overlay string
}

// DefaultTarget returns GOOS and GOARCH from env. They default to the host's.
func DefaultTarget(env []string) manifest.Target {
	return manifest.Target{OS: Getenv(env, "GOOS", runtime.GOOS), Arch: Getenv(env, "GOARCH", runtime.GOARCH)}
}

// Getenv returns the value of name in env, or fallback if it is unset or empty.
func Getenv(env []string, name, fallback string) string {
	for _, pair := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return cmp.Or(value, fallback)
		}
	}
	return fallback
}

// Environ returns the go command's environment.
func (g Go) Environ() []string {
	env := append(slices.Clip(g.Env), "GOWORK=off", "GO111MODULE=on", "PWD="+g.Dir, "CGO_ENABLED="+Getenv(g.Env, "CGO_ENABLED", "0"))
	if g.Target != (manifest.Target{}) {
		env = append(env, "GOOS="+g.Target.OS, "GOARCH="+g.Target.Arch)
	}
	return env
}

// ModFlags returns the -modfile and -overlay flags.
func (g Go) ModFlags() []string {
	var flags []string
	if g.ModFile != "" {
		flags = append(flags, "-modfile="+g.ModFile)
	}
	if g.Overlay != "" {
		flags = append(flags, "-overlay="+g.Overlay)
	}
	return flags
}

// BuildFlags returns the flags of go list and go build.
func (g Go) BuildFlags() []string {
	return append(g.ModFlags(), "-mod="+g.Mod, "-trimpath", "-buildvcs=false", "-tags="+strings.Join(g.Tags, ","))
}

// Settings are the go env variables that affect a build, including those saved with go env -w.
type Settings map[string]string

// ListBuildTags returns the tags of the last -tags flag in GOFLAGS.
func (s Settings) ListBuildTags() (tags []string) {
	for flag := range strings.FieldsSeq(s["GOFLAGS"]) {
		if list, ok := strings.CutPrefix(strings.TrimLeft(flag, `-"'`), "tags="); ok {
			tags = strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(`,"'`, r) })
		}
	}
	return tags
}

// ReadSettings runs go env.
func (g Go) ReadSettings(ctx context.Context) (s Settings, err error) {
	out, err := g.Run(ctx, "env", "-json",
		"GOVERSION", "GOROOT", "GOFLAGS", "GOEXPERIMENT", "CGO_ENABLED", "GOAMD64", "GOARM64", "GOARM", "GO386", "GOFIPS140")
	if err == nil {
		err = json.Unmarshal(out, &s)
	}
	return s, err
}

// Build compiles main packages to output: a file, or a directory if it ends in a separator.
func (g Go) Build(ctx context.Context, s Settings, output string, packages ...string) error {
	args := append([]string{"build", "-o", output}, g.BuildFlags()...)
	if !strings.Contains(s["GOFLAGS"], "-ldflags") {
		args = append(args, "-ldflags=-s -w")
	}
	_, err := g.Run(ctx, append(args, packages...)...)
	return err
}

// Run runs the go command with args and returns its stdout, also on failure. Then the error contains its stderr.
func (g Go) Run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = g.Dir, g.Environ()
	cmd.WaitDelay = 2 * time.Second // A compiler process may outlive the go command and keep its pipes open.
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case stderr.Len() > 0:
		return out, errors.New(FilterProgressOutput(stderr.String()))
	}
	return out, fmt.Errorf("go %s: %w", args[0], err)
}

// CheckInstalled returns an error if the go command is not on PATH.
func CheckInstalled() error {
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("go command not found in PATH; install Go from https://go.dev/dl")
	}
	return nil
}

// FilterProgressOutput removes download progress lines from the go command's output.
func FilterProgressOutput(output string) string {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(output), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "go: downloading ") || strings.HasPrefix(line, "go: finding ") || strings.HasPrefix(line, "go: found ")
	})
	return strings.Join(lines, "\n")
}
