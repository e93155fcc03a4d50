package scripttest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// getCommands returns the script commands that extend testscript's built-in ones.
func getCommands() map[string]func(ts *testscript.TestScript, negated bool, args []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"await":   waitForMatch,
		"commit":  commitDir,
		"copydir": copyDir,
		"follow":  runDocPage,
		"foreach": execForEach,
		"matches": captureMatches,
		"need":    requireProgramInCI,
		"offline": enableOfflineMode,
		"publish": publishModule,
		"replace": replaceInFile,
		"status":  assertExitStatus,
		"tree":    printTree,
	}
}

// copyDir implements "copydir FROM TO".
func copyDir(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
}

// replaceInFile implements "replace FILE OLD NEW", where OLD and NEW may contain Go escapes. It preserves FILE's modification time.
func replaceInFile(ts *testscript.TestScript, _ bool, args []string) {
	unescape := func(text string) string {
		text, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
		ts.Check(err)
		return text
	}
	path, text := ts.MkAbs(args[0]), ts.ReadFile(args[0])
	if !strings.Contains(text, unescape(args[1])) {
		ts.Fatalf("%s does not contain %s", args[0], args[1])
	}
	info, err := os.Stat(path)
	ts.Check(err)
	ts.Check(os.WriteFile(path, []byte(strings.ReplaceAll(text, unescape(args[1]), unescape(args[2]))), 0o666))
	ts.Check(os.Chtimes(path, info.ModTime(), info.ModTime()))
}

// assertExitStatus implements "status N PROGRAM ARGS...": it runs PROGRAM, which must exit with status N.
func assertExitStatus(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("expected exit status %s, got: %v", args[0], err)
	}
}

// printTree implements "tree DIR": it prints every path below DIR, with the SHA-256 of each regular file.
func printTree(ts *testscript.TestScript, _ bool, args []string) {
	root := os.DirFS(ts.MkAbs(args[0]))
	ts.Check(fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			fmt.Fprintln(ts.Stdout(), path)
			return err
		}
		data, err := fs.ReadFile(root, path)
		fmt.Fprintf(ts.Stdout(), "%s %x\n", path, sha256.Sum256(data))
		return err
	}))
}
