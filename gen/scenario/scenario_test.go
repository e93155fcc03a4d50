package scenario

import (
	"encoding/json"
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/manifest"
)

const allPassed = " passed, 0 failed"

// writeTurn has five lines, so an expectation after it is on line 6.
const writeTurn = `[[turn]]
user = "Write it"
model = [{ call = "notes.write", args = { text = "new" } }, { text = "Done." }]

[turn.expect]
`

func TestEachExpectationPassesIfTrueAndFailsIfFalse(t *testing.T) {
	for _, c := range []struct{ met, unmet, expected string }{
		{`reply_contains = ["Done"]`, `reply_contains = ["Failed"]`, `6:19: expected the reply to contain "Failed", got "Done."`},
		{`reply_excludes = ["Failed"]`, `reply_excludes = ["Done"]`, `6:19: expected the reply not to contain "Done"`},
		{`reply_matches = '^D.*\.$'`, `reply_matches = ["^one"]`, `6:18: expected the reply to match "^one"`},
		{`prompt_contains = ["Acme", "Write it", "written", "Write a note"]`, `prompt_contains = ["Done"]`, `6:20: expected the model to be sent "Done"`},
		{`prompt_excludes = ["notes_erase"]`, `prompt_excludes = ["Acme"]`, `6:20: expected the model not to be sent "Acme"`},
		{`called = ["notes.write"]`, `called = []`, `6:1: expected the tools [] to run, got ["notes.write"]`},
		{`called = ["notes.write"]`, `denied = ["notes.write"]`, `6:11: expected notes.write to be denied, but it ran`},
		{`called = ["notes.write"]`, `denied = ["notes.erase"]`, `6:11: expected notes.erase to be denied, but it was not requested`},
		{`called = ["notes.write"]`, `error_contains = ["x"]`, `6:19: expected the turn to fail with "x"`},
		{`files = { "notes.txt" = "new" }`, `files = { "notes.txt" = "old" }`, `6:11: expected notes.txt to be "old", got "new"`},
		{`files = { "other" = false }`, `files = { "notes.txt" = false }`, `6:11: expected notes.txt not to exist`},
		{`files = { "other" = false }`, `files = { "other" = "" }`, `6:11: expected other to be "", but it does not exist`},
	} {
		t.Run(c.unmet, func(t *testing.T) {
			f := newFixture(t, writeTurn+c.met)
			f.assertOutput(Options{}, "ok   acme/s\n1"+allPassed)
			f.writeFile("tests/s.toml", writeTurn+c.unmet)
			f.assertOutput(Options{}, "FAIL acme/s", "tests/s.toml:"+c.expected, "user: Write it", `call: notes.write {"text":"new"}`, "result: written", "reply: Done.", "1 failed")
		})
	}
}

func TestToolsRunUnderTheBrandsPolicy(t *testing.T) {
	newFixture(t, `
files = { "notes.txt" = "old" }
config = { system_prompt = "Speak French.", spill.threshold = 0 }

[[turn]]
user = "a guest calls a privileged tool"
role = "guest"
model = [{ call = "notes.write" }, { text = "No." }]
expect = { denied = ["notes.write"], called = [], prompt_contains = "French", files = { "notes.txt" = "old" } }

[[turn]]
user = "the policy, a hook and a missing approval deny calls, even if they are stubbed"
stubs = { "notes.publish" = "published", "notes.erase" = "erased" }
model = [{ call = "notes.erase" }, { call = "job.start", args = { text = "forbidden" } }, { call = "notes.publish" }, { text = "No." }]
expect = { denied = ["notes.erase", "job.start", "notes.publish"], called = [] }

[[turn]]
user = "stubs replace results"
approve = ["notes.*"]
stubs = { "notes.publish" = "published", "job.start" = { error = "no capacity" } }
model = [{ call = "notes.publish", args = { text = "new" } }, { call = "job.start" }, { text = "Yes." }]
expect = { called = ["notes.publish", "job.start"], prompt_contains = ["published", "error: no capacity"], files = { "notes.txt" = "old" } }

[[turn]]
user = ",notes.publish new"
expect = { called = ["notes.publish"], reply_contains = "written", files = { "notes.txt" = "new" } }

[[turn]]
user = ",notes.erase"
expect = { error_contains = "unknown command" }
`).assertOutput(Options{}, "1"+allPassed)
}

func TestInvalidScenarioIsReportedWithItsPosition(t *testing.T) {
	const valid = writeTurn + "called = ['notes.write']\n"
	const invalidCall = "model = [{ call = 'job.start', args = { text = [] } }, { text = 'a' }]\n"
	for scenario, expected := range map[string]string{
		"":                                    "1:1: the scenario expects nothing",
		writeTurn + "reply_contains = []":     "1:1: the scenario expects nothing",
		writeTurn + "reply_contains = ['']":   "6:19: each entry of reply_contains must be a string that is not empty",
		writeTurn + "reply_contain = ['x']":   "6:1: unknown key reply_contain in expect [invalid-scenario]\n        did you mean reply_contains?",
		writeTurn + "reply_matches = ['(']":   "6:18: error parsing regexp",
		writeTurn + "called = ['note.write']": "6:11: acme has no tool note.write [invalid-scenario]\n        did you mean notes.write?",
		writeTurn + "called = [":              "invalid TOML",
		valid + "[files]\n'../x' = ''":        `8:1: "../x" is not the path of a file inside the workspace`,
		valid + "[files]\nnotes.txt = ''":     "8:1: the content of a file must be a string",
		valid + "[stubs]\nabsent = ''":        "8:1: acme has no tool absent",
		valid + "[config]\nmax_steps = 3":     "8:1: the setting max_steps is locked",
		valid + "[config.spill]\ntreshold=1":  "8:1: unknown setting spill.treshold",
		valid + "[config]\nmax_turns = 'x'":   "7:2: invalid settings",
		valid + "[[turn]]\nuser = 'x'\n" + invalidCall + "expect.denied = 'job.start'":                         "failed only because its arguments are invalid",
		valid + "[[turn]]\nuser = 'x'\n" + invalidCall + "expect.called = 'job.start'\nstubs.'job.start' = ''": `expected the tools ["job.start"] to run, got []`,
		valid + "[[turn]]\nrole = 'gest'":                                         `8:8: unknown role "gest"`,
		valid + "[[turn]]":                                                        "7:3: the turn has no message",
		valid + "[[turn]]\nuser = ',absent'":                                      "7:3: the turn failed: unknown command",
		valid + "[[turn]]\nuser = 'x'":                                            "7:3: the turn has no model steps, and no recording",
		valid + "[[turn]]\nuser = 'x'\nmodel = [{}]":                              "a model step needs text",
		valid + "[[turn]]\nuser = 'x'\nmodel = [{ call = 'job.start' }]":          "7:3: the agent sent model request 2, but the turn has no step for it",
		valid + "[[turn]]\nuser = 'x'\nmodel = [{ text = 'a' },\n{ text = 'b' }]": "10:1: model step 2 is unused",
	} {
		t.Run(expected, func(t *testing.T) { newFixture(t, scenario).assertOutput(Options{}, expected, "1 failed") })
	}
}

func TestBrandRunsTheScenariosOfItsBase(t *testing.T) {
	f := newFixture(t, writeTurn+"called = ['notes.write']")
	f.writeFile("bub.toml", "name = 'acme'\nextends = 'base'")
	f.writeFile("base/bub.toml", "")
	f.writeFile("base/tests/removed_tool.toml", "[[turn]]\nuser = 'x'\nmodel = [{ call = 'bash' }, { text = 'No.' }]\nexpect.denied = ['bash']")
	f.assertOutput(Options{}, "ok   acme/removed_tool\nok   acme/s\n2"+allPassed)
}

func TestRecordingOfAnotherModulesScenarioIsBesideTheBrand(t *testing.T) {
	brand, module := t.TempDir(), t.TempDir()
	m := &manifest.Manifest{File: filepath.Join(brand, "bub.toml"), BaseModules: []manifest.BaseModule{{Path: "example.com/m", Version: "v1.0.0", Dir: module}}}
	m.Name.Text = "acme"
	if got, expected := getRecordingDir(m, filepath.Join(module, "base")), filepath.Join(brand, "tests/recordings/acme/example.com/m/base"); got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestReportFormats(t *testing.T) {
	f := newFixture(t, writeTurn+"reply_contains = ['<no>']")
	f.writeFile("tests/t.toml", writeTurn+"reply_contains = ['Done']")
	report := f.runScenarios(Options{})

	var github, junit strings.Builder
	report.WriteGitHub(&github)
	assertContains(t, github.String(), "::error file=tests/s.toml,line=6,col=19,title=scenario-failed::acme: expected the reply")
	text, _ := json.Marshal(report.ToJSON(nil))
	assertContains(t, string(text), `{"ok":false,"scenarios":[{"brand":"acme","name":"s","file":"tests/s.toml","ok":false,"runs":1,"passed":0`, `"line":6`, `"name":"t"`)

	var parsed junitReport
	if err := report.WriteJUnit(&junit); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(junit.String()), &parsed); err != nil || parsed.Tests != 2 || parsed.Failures != 1 || parsed.Suites[0].Cases[1].Failure != nil {
		t.Fatalf("got %v for:\n%s", err, &junit)
	}
	assertContains(t, parsed.Suites[0].Cases[0].Failure.Text, `"<no>"`, "reply: Done.")
}
