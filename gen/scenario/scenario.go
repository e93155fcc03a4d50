// Package scenario implements bubgen test. It loads the scenarios in tests/*.toml, runs each in a process that links
// a brand's generated wiring with package runner, and checks the trace against the expectations and the recording.
package scenario

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// DirName is the directory, beside a manifest, that holds its scenarios.
const DirName = "tests"

// A Scenario is one file in [DirName].
type Scenario struct {
	Name, File string
	// Problems are the file's errors. A scenario that has any does not run.
	Problems diag.List

	root  *manifest.Value
	files map[string]string
	// config is the [config] table, or nil.
	config *manifest.Value
	turns  []*turn
	// toolReferences are the tool names and patterns in the file.
	toolReferences []toolReference
}

type turn struct {
	protocol.Turn
	pos diag.Pos
	// stepPositions has the position of each element of Script.
	stepPositions []diag.Pos
	expectations  []expectation
	expectsError  bool
}

type toolReference struct {
	manifest.StringValue
	isPattern bool
	// isDenied is true for an entry of a denied list.
	isDenied bool
}

// A Case is a scenario applied to one brand.
type Case struct {
	*Scenario
	Brand string
	// RecordingFile need not exist.
	RecordingFile string
	// isInherited is true if the scenario is beside a base manifest.
	isInherited bool
}

// A Loader loads each scenario file once. The zero value is ready to use.
type Loader struct{ byFile map[string]*Scenario }

// ListCases returns the scenarios of m's bases, outermost first, and then its own. Each directory is in name order.
func (l *Loader) ListCases(m *manifest.Manifest) (cases []Case, _ error) {
	for _, dir := range slices.Backward(append([]string{m.Dir()}, m.ListBaseDirs()...)) {
		entries, err := os.ReadDir(filepath.Join(dir, DirName))
		if err != nil && files.IsDir(filepath.Join(dir, DirName)) {
			return nil, err
		}
		for _, entry := range entries {
			name, isScenario := strings.CutSuffix(entry.Name(), ".toml")
			if isScenario && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				cases = append(cases, Case{
					Scenario: l.loadOnce(filepath.Join(dir, DirName, entry.Name())), Brand: m.Name.Text,
					RecordingFile: filepath.Join(getRecordingDir(m, dir), name+".jsonl"), isInherited: dir != m.Dir(),
				})
			}
		}
	}
	return cases, nil
}

func (l *Loader) loadOnce(file string) *Scenario {
	if l.byFile == nil {
		l.byFile = map[string]*Scenario{}
	}
	if l.byFile[file] == nil {
		l.byFile[file] = Load(file)
	}
	return l.byFile[file]
}

// getRecordingDir returns the directory of m's recordings for the scenarios of the manifest in dir. Another module's
// files are read-only, so the recordings of its scenarios are beside m, under the base's import path.
func getRecordingDir(m *manifest.Manifest, dir string) string {
	owner, importPath := dir, ""
	for _, module := range m.BaseModules {
		if rel, isWithin := files.RelWithin(module.Dir, dir); isWithin && module.Version != "" && dir != m.Dir() {
			owner, importPath = m.Dir(), cmp.Or(importPath, filepath.Join(module.Path, rel))
		}
	}
	return filepath.Join(owner, DirName, "recordings", m.Name.Text, importPath)
}
