package project

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bubgen/bubgen/gen/internal/files"
)

// A testProject is a project in a temporary directory.
type testProject struct {
	*testing.T
	Options
}

func newTestProject(t *testing.T) testProject {
	return testProject{t, Options{Dir: t.TempDir(), Env: os.Environ(), CacheDir: t.TempDir(), Progress: io.Discard}}
}

// writeFile writes text to path, or removes the file if text is empty. It gives the file and its parent
// directories a fixed modification time, so that changes are detectable only by content.
func (f testProject) writeFile(path, text string) {
	f.Helper()
	path = filepath.Join(f.Dir, path)
	set := files.Set{path: nil}
	if text != "" {
		set[path] = []byte(text)
	}
	if _, err := set.Apply(); err != nil {
		f.Fatal(err)
	}
	for ; len(path) >= len(f.Dir); path = filepath.Dir(path) {
		if err := os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0)); err != nil && !os.IsNotExist(err) {
			f.Fatal(err)
		}
	}
}

// withProject opens the manifests that args name, calls fn, and closes the project.
func (f testProject) withProject(args []string, fn func(*Project)) {
	f.Helper()
	p, err := Open(f.Context(), f.Options, args)
	if err != nil {
		f.Fatal(err)
	}
	defer func() {
		if err := p.Close(); err != nil {
			f.Error(err)
		}
	}()
	fn(p)
}

// mustAnalyze fails the test if the analysis returns an error. Diagnostics are not errors.
func (f testProject) mustAnalyze(p *Project) *Result {
	f.Helper()
	result, err := p.Analyze(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return result
}
