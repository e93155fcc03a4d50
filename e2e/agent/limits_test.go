//go:build unix

package agent_test

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// An infiniteReader never reaches EOF, so a test hangs unless the agent rejects the input without reading all of
// it.
type infiniteReader struct{}

func (infiniteReader) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestOversizedInputIsRejectedInBoundedMemory(t *testing.T) {
	const skill = ".agents/skills/s/SKILL.md"
	for name, c := range map[string]struct {
		// getHugeFile returns the path of a file that the test makes a 4 GiB sparse file.
		getHugeFile func(*testUser) string
		args        []string
		expected    string
		// maxMiB raises the memory limit for inputs whose own limit is large.
		maxMiB int64
	}{
		"a message":            {args: []string{"run", "-"}, expected: "exceeds the limit of 8 MiB"},
		"a line of chat":       {args: []string{"chat"}, expected: "longer than 1 MiB"},
		"an answer to onboard": {args: []string{"onboard"}, expected: "limit of 64 KiB"},
		"an import":            {args: []string{"tape", "import", "-"}, expected: "limit of 256 MiB", maxMiB: 1024},
		"config.yml":           {getHugeFile: (*testUser).getConfigPath, expected: "larger than 1024 KiB"},
		"AGENTS.md":            {getHugeFile: func(*testUser) string { return "AGENTS.md" }, expected: "larger than 1 MiB"},
		"SKILL.md":             {getHugeFile: func(*testUser) string { return skill }, expected: "larger than 1 MiB"},
		".env":                 {getHugeFile: func(*testUser) string { return ".env" }, args: []string{"config", "trust"}, expected: "larger than 1024 KiB"},
		"a tape's line":        {getHugeFile: func(u *testUser) string { return u.getTapePath("cli:local") }, expected: "more than 64 MiB", maxMiB: 512},
		"a command's output":   {args: []string{"run", ",head -c 150000000 /dev/zero | tr '\\0' x; echo the end"}, expected: "the end"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newBubUser(t)
			u.model.AppendReplies(modeltest.TextReply("ok"))
			if c.getHugeFile != nil {
				path := u.resolvePath(c.getHugeFile(u))
				u.writeFile(path, "x")
				u.requireNoError(os.Truncate(path, 4<<30))
				file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
				u.requireNoError(err)
				_, err = file.WriteString("\n")
				u.requireNoError(errors.Join(err, file.Close()))
			}
			if c.args == nil {
				c.args = []string{"run", "hello"}
			}
			cmd := u.newCommand(c.args...)
			cmd.Stdin = infiniteReader{}
			out, _ := cmd.CombinedOutput()
			u.assertContains(string(out[max(0, len(out)-2000):]), c.expected)
			// The child's peak RSS starts at this process's, which it inherited before exec.
			var own syscall.Rusage
			u.requireNoError(syscall.Getrusage(syscall.RUSAGE_SELF, &own))
			peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
			if runtime.GOOS == "linux" && peak > own.Maxrss && peak>>10 > max(c.maxMiB, 100) {
				t.Errorf("peak memory = %d MiB", peak>>10)
			}
		})
	}
}
