package manifest_test

import (
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
)

func TestGitSkillRejectsValuesThatGitWouldInterpret(t *testing.T) {
	for _, fields := range []string{
		`ref = "v1"`, `git = ""`, `git = "--upload-pack=a"`, `git = "a\nb"`,
		`git = "a", ref = "--all"`, `git = "a", ref = "a:b"`, `git = "a", ref = "+a"`, `git = "a", ref = "*"`, `git = "a", ref = "a~1"`,
		`git = "a", path = "../b"`, `git = "a", path = "/b"`, `git = "a", path = ":(glob)b"`, `git = "a", path = 'b\c'`,
	} {
		if problems := loadDiagnostics(t, "skills = [{ "+fields+" }]"); len(problems) != 1 || problems[0].Code != diag.InvalidGitSkill || problems[0].Fix == "" {
			t.Errorf("%s: got %v, expected one invalid-git-skill error", fields, problems)
		}
	}
}
