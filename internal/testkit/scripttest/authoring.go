package scripttest

import (
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/rogpeppe/go-internal/testscript"
)

// requireProgramInCI implements "need PROGRAM", which precedes a [!exec:PROGRAM] skip. It fails if CI is set and PROGRAM is missing.
func requireProgramInCI(ts *testscript.TestScript, _ bool, args []string) {
	if _, err := exec.LookPath(args[0]); err != nil && ts.Getenv("CI") != "" {
		ts.Fatalf("%v", err)
	}
}

// captureMatches implements "matches VAR FILE REGEXP": it sets VAR to the first group of every match, separated by commas.
func captureMatches(ts *testscript.TestScript, _ bool, args []string) {
	var groups []string
	for _, match := range regexp.MustCompile("(?m)"+args[2]).FindAllStringSubmatch(ts.ReadFile(args[1]), -1) {
		groups = append(groups, match[1])
	}
	ts.Setenv(args[0], strings.Join(groups, ","))
}

// execForEach implements "foreach A,B,... PROGRAM ARGS...": it runs PROGRAM once per list element, which replaces {} in ARGS.
func execForEach(ts *testscript.TestScript, _ bool, args []string) {
	for each := range strings.SplitSeq(args[0], ",") {
		var words []string
		for _, word := range args[2:] {
			words = append(words, strings.ReplaceAll(word, "{}", each))
		}
		if err := ts.Exec(args[1], words...); err != nil {
			ts.Fatalf("%s %s: %v", args[1], words, err)
		}
	}
}

// runDocPage implements "follow PAGE": it executes the code blocks of a Markdown page in order.
//
// A block whose language is followed by a path is written to that path. In a console
// block, each "$ " line is run, and its output must contain the lines below it. It must
// fail if and only if the first of those lines is a diagnostic.
func runDocPage(ts *testscript.TestScript, _ bool, args []string) {
	page := strings.ReplaceAll(ts.ReadFile(args[0]), "\r\n", "\n")
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		switch language, path, text := block[1], block[2], block[3]; {
		case path != "":
			ts.Check(os.WriteFile(ts.MkAbs(path), []byte(text), 0o666))
		case language == "console":
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, expectedOutput, _ := strings.Cut(step, "\n")
				runDocCommand(ts, command, expectedOutput)
			}
		}
	}
}

func runDocCommand(ts *testscript.TestScript, command, expectedOutput string) {
	words, err := shellquote.Split(command)
	ts.Check(err)
	ts.Logf("$ %s", command)
	if words[0] == "cd" {
		ts.Check(ts.Chdir(words[1]))
		return
	}
	err = ts.Exec(words[0], words[1:]...)
	output := ts.ReadFile("stdout") + ts.ReadFile("stderr")
	if expectFailure := regexp.MustCompile(`^\S+:\d+:\d+: `).MatchString(expectedOutput); expectFailure != (err != nil) {
		ts.Fatalf("%s: unexpected exit result %v; output:\n%s", command, err, output)
	}
	for line := range strings.Lines(expectedOutput) {
		if !strings.Contains(output, strings.TrimSpace(line)) {
			ts.Fatalf("%s: expected the output to contain %q, got:\n%s", command, line, output)
		}
	}
}
