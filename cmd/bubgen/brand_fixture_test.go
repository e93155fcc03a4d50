package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

// listBuiltinPlugins returns the names of the built-in plugins.
func listBuiltinPlugins(t *testing.T) (names []string) {
	t.Helper()
	entries, err := fs.ReadDir(bubgen.Source, "runtime/plugins")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "internal" {
			names = append(names, entry.Name())
		}
	}
	return names
}

// writeBrand writes a project that extends team and lists every other built-in plugin. extraTOML is appended to
// its manifest.
func writeBrand(t *testing.T, extraTOML string) (dir string) {
	t.Helper()
	team, problems := manifest.Load(filepath.Join(scripttest.Checkout(t), "distros", "team", manifest.FileName))
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	others := slices.DeleteFunc(listBuiltinPlugins(t), func(name string) bool {
		return slices.ContainsFunc(team.Plugins, func(p manifest.Plugin) bool { return p.InferName() == name })
	})
	dir = t.TempDir()
	text := fmt.Sprintf(brandManifest, `"`+strings.Join(others, `", "`)+`"`) + extraTOML
	if err := os.WriteFile(filepath.Join(dir, manifest.FileName), []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return dir
}

// runInDir runs program in dir, and fails the test on error. TestMain puts bubgen on PATH.
func runInDir(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), scripttest.GoEnv(t), []string{"HOME=" + t.TempDir()})
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// releaseBrand releases the brand for the host, and returns the binary extracted from the archive.
func releaseBrand(t *testing.T, version string) string {
	t.Helper()
	dir := writeBrand(t, fmt.Sprintf("[build]\ntargets = [\"%s/%s\"]\n", runtime.GOOS, runtime.GOARCH))
	runInDir(t, dir, "bubgen", "release", "--version", version)
	runInDir(t, dir, "tar", "-xzf", fmt.Sprintf("dist/acme_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH))
	return filepath.Join(dir, "acme")
}

func TestEveryPluginCompilesForEveryTarget(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles all plugins six times")
	}
	dir := writeBrand(t, "")
	runInDir(t, dir, "bubgen", "release")
	for _, target := range manifest.ReleaseTargets() {
		if files, _ := filepath.Glob(filepath.Join(dir, "dist", "acme_dev_"+target.OS+"_"+target.Arch+".*")); len(files) != 2 {
			t.Errorf("for %s, expected an archive and an SBOM, got %v", target, files)
		}
	}
}

// A brandFixture runs the branded binary with its own home directory, workspace and model server.
type brandFixture struct {
	*testing.T
	binary, home, workspace string
	env                     []string
	model                   *modeltest.Server
}

func newBrandFixture(t *testing.T, binary, database string) *brandFixture {
	f := &brandFixture{T: t, binary: binary, home: t.TempDir(), workspace: t.TempDir(), model: modeltest.Start(t)}
	f.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.home, "ACME_POSTGRES_URL=" + database,
		"ACME_API_BASE=" + f.model.URL, "ACME_API_KEY=a-test-key", "ACME_VERBOSE=2",
		"HTTPS_PROXY=" + f.model.URL, // It receives every HTTPS request that is not for loopback.
	}
	t.Cleanup(func() {
		for _, r := range f.model.Requests() {
			f.assertNoBubName("a request to the model", fmt.Sprint(r.Header, string(r.Body)))
		}
	})
	return f
}

// withEnv returns a copy of f with variables added to its environment.
func (f *brandFixture) withEnv(variables ...string) *brandFixture {
	other := *f
	other.env = slices.Concat(f.env, variables)
	return &other
}

// assertNoBubName fails the test if text contains the word "bub" or "bubgen". source describes text.
func (f *brandFixture) assertNoBubName(source, text string) {
	f.Helper()
	for _, found := range regexp.MustCompile(`(?i).{0,60}(\b|_)bub(gen)?(\b|_).{0,60}`).FindAllString(text, 5) {
		f.Errorf("%s contains: %s", source, found)
	}
}

func (f *brandFixture) newCommand(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(f.Context(), f.binary, args...)
	cmd.Dir, cmd.Env = f.workspace, f.env
	return cmd
}

// mustRun and mustFail return the combined output of a command that must succeed or fail, respectively.
func (f *brandFixture) mustRun(args ...string) string {
	f.Helper()
	return f.runCommand(f.newCommand(args...), true)
}
func (f *brandFixture) mustFail(args ...string) string {
	f.Helper()
	return f.runCommand(f.newCommand(args...), false)
}

func (f *brandFixture) runCommand(cmd *exec.Cmd, expectSuccess bool) string {
	f.Helper()
	out, err := cmd.CombinedOutput()
	if (err == nil) != expectSuccess {
		f.Errorf("acme %q ended with: %v\n%s", cmd.Args[1:], err, out)
	}
	f.assertNoBubName(fmt.Sprintf("acme %q", cmd.Args[1:]), string(out))
	return string(out)
}

func (f *brandFixture) assertContains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("expected %q in:\n%s", part, text)
		}
	}
}

// writeFile writes text to name, which is relative to the workspace or, with the prefix ~/, to the home directory.
func (f *brandFixture) writeFile(name, text string) {
	f.Helper()
	path := filepath.Join(f.workspace, name)
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		path = filepath.Join(f.home, rest)
	}
	f.assertNoError(os.MkdirAll(filepath.Dir(path), 0o700))
	f.assertNoError(os.WriteFile(path, []byte(text), 0o600))
}

func (f *brandFixture) assertNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}
