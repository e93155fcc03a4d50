package kernel_test

import (
	"os"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bubtest"
)

func readFrozenExport(t *testing.T) string {
	data, err := os.ReadFile("testdata/export-v1.jsonl")
	requireNoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestTapeImportIsCompleteAndIdempotent(t *testing.T) {
	t.Parallel()
	export := readFrozenExport(t)
	a := bubtest.NewHost(t, withTapes(&persistentTapes{scope: "new"}))
	exit := a.Pipe("\ufeff"+strings.ReplaceAll(export, "\n", "\r\n"), "tape", "import")
	assertEqual(t, exit.Stdout, "tapes: 3, entries added: 4\n")
	assertContains(t, exit.Stderr, "keep their names: 1")
	assertEqual(t, a.Pipe(export, "tape", "import").Stdout, "tapes: 3, entries added: 0\n")
	assertEqual(t, a.Command("tape", "export").Stdout, strings.ReplaceAll(export, `"old`, `"new`))

	assertEqual(t, a.Command("tape", "list").Stdout, "new__0b871d5e50e7c192\nnew__0b871d5e50e7c192__sidecar__spill\nother__0b871d5e50e7c192\n")
	assertEqual(t, strings.Count(a.Command("tape", "export", "cli:local").Stdout, `{"tape":"new`), 2)
	assertEqual(t, strings.Contains(a.Command("tape", "export", "cli:local").Stdout, "other"), false)
	assertEqual(t, a.Command("tape", "show", "cli:local", "--search", "<B>").Stdout, "#2  2027-01-02T06:55:05.000000+00:00  user\n    a <b>\n    [2Jc\n")
	assertContains(t, a.Command("tape", "show", "--json", "other__0b871d5e50e7c192").Stdout, `{"id":1,"kind":"anchor"`)
	assertContains(t, a.Command("tape", "show", "nobody").Stderr, "neither a tape nor a session")
}

func TestTruncatedImportCanBeResumed(t *testing.T) {
	t.Parallel()
	export := readFrozenExport(t)
	for length := range len(export) - 1 {
		if length%13 != 0 && export[length-1] != '\n' {
			continue
		}
		a := bubtest.NewHost(t, withTapes(&persistentTapes{scope: "old"}), withRecords(newFakeDatabase().connect()))
		assertEqual(t, a.Pipe(export[:length], "tape", "import").Code, 1)
		assertEqual(t, a.Pipe(export, "tape", "import").Code, 0)
		assertEqual(t, a.Command("tape", "export").Stdout, export)
	}
}

func TestImportDoesNotModifyADivergedTape(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withTapes(&persistentTapes{scope: "new"}))
	a.Say(",help")
	exit := a.Pipe(readFrozenExport(t), "tape", "import")
	assertEqual(t, exit.Code, 1)
	assertContains(t, exit.Stderr, "new__0b871d5e50e7c192: destination tape diverges from the export at entry 1;")
	assertEqual(t, a.Entries("cli:local")[1].Name(), "command")
	// The diverged tape's sidecar is not imported either.
	assertEqual(t, a.Command("tape", "list").Stdout, "new__0b871d5e50e7c192\tcli:local\nother__0b871d5e50e7c192\n")
}

func TestImportRejectsInvalidInput(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withTapes(new(persistentTapes)))
	for input, expected := range map[string]string{
		"hello":                               "expected the output of tape export",
		`{"format":2}`:                        "a newer release",
		"{\"format\":1}\n{\"tape\":\"../x\"}": "line 2: invalid tape name",
		"{\"format\":1}\n{\"end\":true}\n{}":  "line 3: unexpected data",
	} {
		assertContains(t, a.Pipe(input, "tape", "import").Stderr, expected)
	}
	assertContains(t, bubtest.NewHost(t).Pipe(readFrozenExport(t), "tape", "import").Stderr, "tapes are not persisted")
}

func TestTapeSessionsAndMarkdownExport(t *testing.T) {
	t.Parallel()
	a := bubtest.NewHost(t, withTapes(&persistentTapes{scope: "new"}))
	a.Pipe(readFrozenExport(t), "tape", "import")
	assertContains(t, a.Command("tape", "sessions").Stdout, "  new__0b871d5e50e7c192  -          a <b> [2Jc\n")
	assertContains(t, a.Command("tape", "export", "--markdown", "cli:local").Stdout, "## User\n\na <b>\n[2Jc\n")
}
