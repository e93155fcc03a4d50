package settings_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/settings"
)

func TestEnvFileValuesMatchPythonDotenv(t *testing.T) {
	type variables = map[string]string
	for text, expected := range map[string]variables{
		`A="C:\Users\me\work"`:               {"A": `C:\Users\me\work`},
		`A="C:\work\"`:                       {"A": `C:\work\`},
		`A="say \"hi\""`:                     {"A": `say "hi"`},
		`A="a\tb\\n\$"`:                      {"A": "a\tb\\n\\$"},
		`A='it\'s \n \\'`:                    {"A": `it's \n \`},
		"FLAG\nA=1":                          {"A": "1"},
		"A=1\nA\nB=${A:-x}":                  {"B": ""},
		"export  A = b c  # d # e":           {"A": "b c"},
		"A=#b\nB= # comment\nC=a#b":          {"A": "#b", "B": "", "C": "a#b"},
		"'A B'=1\nC-D=2\nEXPORT=3":           {"A B": "1", "C-D": "2", "EXPORT": "3"},
		"A='x\nB=y' # comment":               {"A": "x\nB=y"},
		"A=1\nB='${A}'\nA=2\nC=$A${A:x}${A}": {"A": "2", "B": "1", "C": "$A${A:x}2"},
		"A=\nB=${A:-x}${UNSET:-y}":           {"A": "", "B": "y"},
		"# caf\xe9\nA=\u00a0b\u00a0":         {"A": "b"},
	} {
		a := newFixture(t)
		a.approveDotenv(text)
		s, _ := a.loadStore()
		got := variables{}
		for _, entry := range s.Environ() {
			name, value, _ := strings.Cut(entry, "=")
			got[name] = value
		}
		if !maps.Equal(got, expected) {
			t.Errorf("%q: got %q, expected %q", text, got, expected)
		}
	}
}

func TestEnvFileErrorsNameTheCause(t *testing.T) {
	for text, expected := range map[string]string{
		"A=1\nB=caf\xe9\n":                           ".env:2: text is not valid UTF-8",
		"A=x\n" + strings.Repeat("A=${A}${A}\n", 64): "references expand to more than 1024 KiB",
	} {
		a := newFixture(t)
		a.writeFile(a.getDotenvPath(), text)
		assertContains(t, settings.Load(a.Options).Trust(), expected)
	}
}

func TestInvalidLineWithBrandPrefixBlocksTurns(t *testing.T) {
	a := newFixture(t)
	a.writeFile(a.getDotenvPath(), "ACME_MODEL=\"unclosed\n")
	s, _ := a.loadStore()
	assertContains(t, s.Err(), "sets ACME_MODEL but is not approved")
}

func TestConfigFileErrorsNameTheCause(t *testing.T) {
	for text, expected := range map[string]string{
		"\nmodel: caf\xe9\n":              "config.yml:2: text is not valid UTF-8",
		"model: \xc4\xe3\xba\xc3\n":       "config.yml:1: text is not valid UTF-8",
		"model: a\n---\nmodel: b\n":       "config.yml:3: a second YAML document",
		"---\n---\n---\nmodel: b\n":       "config.yml:4: a second YAML document",
		"---\nmodel: a\n---\n# comment\n": "",
	} {
		a := newFixture(t)
		s, _ := a.loadStore()
		a.writeFile(s.Path(), text)
		if s, _ = a.loadStore(); expected == "" {
			a.requireNoError(s.Err())
		} else {
			assertContains(t, s.Err(), expected)
		}
	}
}
