package analyze_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/internal/gocmd"
	"github.com/bubgen/bubgen/gen/manifest"
)

const testModule = "example.com/test"

// A testCase is one plugin package and its expected analysis.
type testCase struct {
	// name is the package's name and directory.
	name string
	// source is plugin.go without its package clause. Imports of the packages that [addImports] knows are added.
	source     string
	extraFiles map[string]string
	// expected lists the diagnostics in source order, as [summarizeDiagnostic] formats them.
	expected []string
	check    func(*testing.T, *analyze.Package)
}

// TestAnalyzePackage loads all cases at once, because the go command accounts for most of the time.
func TestAnalyzePackage(t *testing.T) {
	cases := slices.Concat(listHookCases(), listInstanceCases(), listConfigCases(), listToolCases(), listReviewCases(), listLoadCases())
	program := loadCases(t, cases)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			pkg := program.Plugins[testModule+"/"+c.name]
			var summaries []string
			for _, d := range pkg.Problems.Sorted() {
				summaries = append(summaries, summarizeDiagnostic(t, d))
			}
			if !slices.Equal(summaries, c.expected) {
				t.Fatalf("got %q\nexpected %q\n%v", summaries, c.expected, pkg.Problems)
			}
			if c.check != nil {
				c.check(t, pkg)
			}
		})
	}
}

func TestGroupTargetsSplitsOnlyWhereWiringDiffers(t *testing.T) {
	linux, darwin, windows := manifest.Target{OS: "linux", Arch: "amd64"}, manifest.Target{OS: "darwin", Arch: "arm64"}, manifest.Target{OS: "windows", Arch: "amd64"}
	program := loadCases(t, []testCase{{name: "native", source: "func LoadState() {}", extraFiles: map[string]string{
		"helper_darwin.go": "package native\nfunc helper() {}",
		"hook_windows.go":  "package native\nfunc SaveState() {}",
	}}})
	assertEqual(t, program.GroupTargets([]manifest.Target{linux, windows, darwin}, false), [][]manifest.Target{{linux, darwin}, {windows}})
}

// loadCases writes cases to a temporary module that has the checkout's dependencies, and analyzes them.
func loadCases(t *testing.T, cases []testCase) *analyze.Program {
	t.Helper()
	dir := files.ResolveSymlinks(t.TempDir())
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	goMod := strings.Replace(readFile(t, "../../go.mod"), "module "+bubgen.Module, "module "+testModule, 1) +
		"\nrequire " + bubgen.Module + " v0.0.0\nreplace " + bubgen.Module + " => " + strconv.Quote(checkout) + "\n"
	tree := files.Set{filepath.Join(dir, "go.mod"): []byte(goMod), filepath.Join(dir, "go.sum"): []byte(readFile(t, "../../go.sum"))}
	var paths []string
	for _, c := range cases {
		paths = append(paths, testModule+"/"+c.name)
		if c.source != "" {
			tree[filepath.Join(dir, c.name, "plugin.go")] = []byte("package " + c.name + "\n" + addImports(c.source))
		}
		for name, text := range c.extraFiles {
			tree[filepath.Join(dir, c.name, name)] = []byte(text)
		}
	}
	if _, err := tree.Apply(); err != nil {
		t.Fatal(err)
	}
	program, err := analyze.Load(t.Context(), gocmd.Go{Dir: dir, Env: append(os.Environ(), "CGO_ENABLED=0"), Mod: "readonly"}, paths)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// addImports prepends an import for each known package that source uses. It turns ' into `, for struct tags.
func addImports(source string) string {
	for _, path := range []string{"context", "embed", "log/slog", "time", analyze.ContractPath, analyze.HookPath} {
		if regexp.MustCompile(`\b` + filepath.Base(path) + `\.[A-Z]`).MatchString(source) {
			source = `import "` + path + "\"\n" + source
		}
	}
	return strings.ReplaceAll(source, "'", "`")
}

// summarizeDiagnostic returns "[warning ]CODE at WORD[, edit OLD => NEW]", where WORD is the source text at d.Pos.
// It also checks that d has a fix, and that the old text of its edit is at the edit's position.
func summarizeDiagnostic(t *testing.T, d *diag.Diagnostic) string {
	t.Helper()
	readFrom := func(pos diag.Pos) string { return strings.Split(readFile(t, pos.File), "\n")[pos.Line-1][pos.Col-1:] }
	if d.Fix == "" {
		t.Errorf("%s has no fix", d.Message)
	}
	summary := string(d.Code) + " at " + regexp.MustCompile(`[\w:.]+`).FindString(readFrom(d.Pos))
	if d.Warning {
		summary = "warning " + summary
	}
	if d.Edit != nil && strings.HasPrefix(readFrom(d.Edit.Pos), d.Edit.OldText) {
		summary += ", edit " + d.Edit.OldText + " => " + d.Edit.NewText
	} else if d.Edit != nil {
		t.Errorf("the edit %+v does not match the source", d.Edit)
	}
	return summary
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func assertEqual[T any](t *testing.T, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v\nexpected %+v", got, expected)
	}
}
