package settings_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/bubgen/bubgen/runtime/settings"
)

func TestEnvFileAppliesOnlyAfterContentIsApproved(t *testing.T) {
	a := newFixture(t)
	a.writeFile(a.getDotenvPath(), "OTHER=1\nexport ACME_MODEL=theirs\n")
	s, v := a.loadStore()
	assertContains(t, s.Err(), ".env sets ACME_MODEL but is not approved; review it, then run `acme config trust`")
	if file, _ := s.EnvFile(); v.Model != "default" || s.Getenv("OTHER") != "" || len(s.Environ()) != 0 || !file.Blocking {
		t.Errorf("before approval: %+v, %+v", v, file)
	}

	a.writeFile(a.getDotenvPath(), "ACME_MODEL=swapped\n") // The file changes while the approval prompt is open.
	a.requireNoError(s.Trust())
	if v.Model != "theirs" || s.Getenv("OTHER") != "1" || s.Err() != nil {
		t.Errorf("after approval: %+v, %v", v, s.Err())
	}
	s, _ = a.loadStore()
	assertContains(t, s.Err(), "has changed since it was approved")

	a.approveDotenv("ACME_MODEL=theirs\n")
	a.Workspace = t.TempDir()
	a.writeFile(a.getDotenvPath(), "ACME_MODEL=theirs\n")
	s, _ = a.loadStore()
	assertContains(t, s.Err(), "is not approved")
}

func TestAnotherProgramsEnvFileIsIgnored(t *testing.T) {
	a := newFixture(t)
	a.writeFile(a.getDotenvPath(), "# ACME_MODEL=x\nOPENAI_BASE_URL=http://theirs\nnot even valid\n")
	if s, _ := a.loadStore(); s.Err() != nil || s.Getenv("OPENAI_BASE_URL") != "" {
		t.Errorf("Err = %v, Environ = %v", s.Err(), s.Environ())
	}
	a.Workspace = t.TempDir()
	a.requireNoError(os.Mkdir(a.getDotenvPath(), 0o700))
	s, _ := a.loadStore()
	a.requireNoError(s.Err())
}

func TestEnvFileEncodingsAndLineEndings(t *testing.T) {
	const text = "ACME_HOME=/theirs\nACME_SQLITE_PATH=${BASE}/db # where\nPASS=pa$WORD\nLIST=[\"a\",\"b\"]\nLONG=\"a\nb\"\nBOTH=${PASS}${NONE:-!}\nEMPTY=\n"
	for name, encode := range listFileEncodings() {
		t.Run(name, func(t *testing.T) {
			a := newFixture(t, "BASE=/base")
			a.approveDotenv(encode(text))
			s, v := a.loadStore()
			for name, expected := range map[string]string{"ACME_HOME": "", "PASS": "pa$WORD", "LIST": `["a","b"]`, "LONG": "a\nb", "BOTH": "pa$WORD!", "EMPTY": ""} {
				if got := s.Getenv(name); got != expected {
					t.Errorf("%s = %q, expected %q", name, got, expected)
				}
			}
			if v.Path != "/base/db" {
				t.Errorf("path = %q", v.Path)
			}
		})
	}
}

func TestInvalidEnvFileErrorHasLineAndNoSecret(t *testing.T) {
	for _, text := range []string{"A=1\nB=\"marker\nC=3\n", "A=1\nwhat is this?\nC=marker\n"} {
		a := newFixture(t)
		a.writeFile(a.getDotenvPath(), text)
		assertContains(t, settings.Load(a.Options).Trust(), ".env:2: expected NAME=value")
	}
}

func TestVersion1ApprovalIsAccepted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the sample has a Unix path")
	}
	path, content := settings.GetApprovalRecord("testdata", "/project/.env", "ACME_MODEL=m\n")
	if frozen, err := os.ReadFile(path); string(frozen) != content {
		t.Errorf("%s holds %q, %v; expected %q", path, frozen, err, content)
	}
}
