package resolve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

// NewGoCommand returns a runner of the go command for the module on disk.
func (m *Module) NewGoCommand(env []string) gocmd.Go {
	g := gocmd.Go{Dir: m.Root, Env: env, Mod: "readonly"}
	if m.IsVendored() {
		g.Mod = "vendor"
	}
	return g
}

// A Stage is a temporary copy of go.mod and go.sum, in which the go command can
// change requirements without modifying the project.
type Stage struct {
	// Go runs the go command on the stage.
	Go     gocmd.Go
	module *Module
	dir    string
	// sdkDir holds the full SDK, which the stage uses instead of the project's trimmed copy. It is set only in copy mode.
	sdkDir string
	// requested holds the versions that explicit queries selected.
	requested []module.Version
}

// CreateStage creates a stage with the edits planned so far. The caller must close it.
func (m *Module) CreateStage(env []string, cacheDir string) (*Stage, error) {
	dir, err := os.MkdirTemp("", "bubgen-")
	if err != nil {
		return nil, err
	}
	s := &Stage{module: m, dir: dir, Go: gocmd.Go{
		Dir: m.Root, Env: env, Mod: "mod",
		ModFile: filepath.Join(dir, "go.mod"), Overlay: filepath.Join(dir, "overlay.json"),
	}}
	if err := s.writeModuleFiles(cacheDir); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close removes the stage.
func (s *Stage) Close() error { return os.RemoveAll(s.dir) }

// ToProjectPath maps a path in the stage's SDK to the project's copy. It returns any other path unchanged.
func (s *Stage) ToProjectPath(path string) string {
	if rel, ok := files.RelWithin(s.sdkDir, path); ok && s.sdkDir != "" {
		return filepath.Join(s.module.getSDKDir(), rel)
	}
	return path
}

func (s *Stage) writeModuleFiles(cacheDir string) error {
	m := s.module
	m.file.Cleanup()
	goMod := modfile.Format(m.file.Syntax)
	if m.SDKMode == manifest.SDKCopy {
		var err error
		if s.sdkDir, err = unpackFullSDK(cacheDir); err != nil { // cacheDir may be read-only.
			s.sdkDir, err = unpackFullSDK(s.dir)
		}
		if err == nil {
			goMod, err = setSDKReplace(goMod, s.sdkDir)
		}
		if err != nil {
			return err
		}
	}
	sums, err := os.ReadFile(filepath.Join(m.Root, "go.sum"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// With bubgen's own go.sum lines, the SDK's dependencies need no checksum database.
	sdkSums, err := bubgen.Source.ReadFile("go.sum")
	if err != nil {
		return err
	}
	if _, err := (files.Set{s.Go.ModFile: goMod, filepath.Join(s.dir, "go.sum"): mergeSums(sums, sdkSums)}).Apply(); err != nil {
		return err
	}
	return s.writeOverlay(nil)
}

// mergeSums appends the lines of extra that the go.sum text sums lacks. The go command
// rewrites the file only to add or drop a checksum, so it would not remove a duplicate line.
func mergeSums(sums, extra []byte) []byte {
	present := map[string]bool{}
	for line := range bytes.Lines(sums) {
		present[string(bytes.TrimSpace(line))] = true
	}
	for line := range bytes.Lines(extra) {
		if text := string(bytes.TrimSpace(line)); !present[text] {
			sums = appendLine(sums, text)
		}
	}
	return sums
}

// setSDKReplace returns goMod with bubgen replaced by dir.
func setSDKReplace(goMod []byte, dir string) ([]byte, error) {
	f, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		return nil, err
	}
	if err := f.AddReplace(bubgen.Module, "", dir, ""); err != nil {
		return nil, err
	}
	return f.Format()
}

// writeOverlay writes the -overlay file with which the go command reads the project as if set were applied.
func (s *Stage) writeOverlay(set files.Set) error {
	// Even with -modfile, the go command locates the module root by its go.mod.
	replace := map[string]string{s.module.ModFile(): s.Go.ModFile}
	backingFiles := files.Set{}
	for i, path := range set.Paths() {
		if replace[path] = ""; set[path] != nil {
			replace[path] = filepath.Join(s.dir, strconv.Itoa(i))
			backingFiles[replace[path]] = set[path]
		}
	}
	var err error
	if backingFiles[s.Go.Overlay], err = json.Marshal(struct{ Replace map[string]string }{replace}); err != nil {
		return err
	}
	_, err = backingFiles.Apply()
	return err
}

// CollectChanges returns the changes that give the project the stage's go.mod and go.sum, and the planned SDK and bases.
func (s *Stage) CollectChanges() (files.Set, error) {
	m := s.module
	goMod, err := os.ReadFile(s.Go.ModFile)
	if err == nil && s.sdkDir != "" {
		goMod, err = setSDKReplace(goMod, "./"+SDKDir)
	}
	if err != nil {
		return nil, err
	}
	sums, err := os.ReadFile(filepath.Join(s.dir, "go.sum"))
	if err != nil {
		return nil, err
	}
	changes := files.Set{m.ModFile(): goMod, filepath.Join(m.Root, "go.sum"): sums}.FilterChanged()
	maps.Copy(changes, m.sdkChanges)
	maps.Copy(changes, m.collectBaseChanges(sums))
	return changes, nil
}
