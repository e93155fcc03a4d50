package release

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/gocmd"
)

// BuildEnviron returns the go command's environment for a release. It keeps the variables of env that locate modules
// and caches, and removes those that affect the binary.
func BuildEnviron(ctx context.Context, env []string) ([]string, error) {
	// An empty variable does not override a setting from "go env -w", so GOENV is turned off and the permitted
	// lines of its file become variables.
	file, err := gocmd.Go{Env: filterBuildEnv(env)}.Run(ctx, "env", "GOENV")
	if err != nil {
		return nil, err
	}
	saved, _ := os.ReadFile(strings.TrimSpace(string(file))) // The go command also treats an unreadable file as empty.
	return append(filterBuildEnv(slices.Concat(strings.Split(string(saved), "\n"), env)), "GOENV=off"), nil
}

// filterBuildEnv returns env without malformed entries, empty GO* variables, and the variables that affect
// compiler output.
func filterBuildEnv(env []string) []string {
	outputVariables := strings.Fields(`
		CGO_ENABLED GOFLAGS GOEXPERIMENT GOFIPS140 GOOS GOARCH
		GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64
		GO_EXTLINK_ENABLED GO_LDSO GOCOMPILEDEBUG GOCLOBBERDEADHASH`)
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, value, isPair := strings.Cut(pair, "=")
		return !isPair || slices.Contains(outputVariables, strings.ToUpper(name)) || value == "" && strings.HasPrefix(name, "GO")
	})
}
