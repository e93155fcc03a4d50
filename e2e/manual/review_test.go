//go:build linux

package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

func TestReviewJobActsOnFindings(t *testing.T) {
	t.Parallel()
	r := newPageRunner(t)
	r.requirePrograms("bash", "git", "jq")
	r.installAcme()
	for _, block := range regexp.MustCompile("(?s)```\\w+ (review\\.\\S+)\n(.*?)```").FindAllStringSubmatch(readFile(t, checkout+"/docs/ci.md"), -1) {
		r.writeFile(block[1], block[2])
	}
	r.run(`git init -q; git config user.name test; git config user.email test@example.com; git commit -qm base --allow-empty
		echo 'total / 0' >sum.go; git add sum.go; git commit -qm change`, "")

	const finding = `{"findings":[{"file":"sum.go","line":1,"severity":"SEVERITY","message":"Division by zero."}]}`
	for severity, expected := range map[string]string{
		"suggestion": "sum.go:1: suggestion: Division by zero.\nstatus 0",
		"blocker":    "sum.go:1: blocker: Division by zero.\nstatus 1",
		"unlisted":   "must be one of: blocker, suggestion\nstatus 1",
	} {
		r.model.SetReplyFunc(func(request modeltest.Request) modeltest.Reply {
			if body := string(request.Body); !strings.Contains(body, "+total / 0") || strings.Contains(body, `"fs_write"`) {
				t.Errorf("the request must have the diff, and no tool that writes: %s", body)
			}
			return modeltest.TextReply(strings.Replace(finding, "SEVERITY", severity, 1))
		})
		if output := r.run("bash review.sh HEAD~ && echo status 0 || echo status $?", ""); !strings.HasSuffix(output, expected+"\n") {
			t.Errorf("the job printed %q, expected %q", output, expected)
		}
	}
}
