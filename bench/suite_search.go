package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// runSearchSuite compares fs.grep, including the start of the agent, with ripgrep on Go's source tree.
func runSearchSuite(h *harness) {
	ripgrep, err := exec.LookPath("rg")
	if err != nil {
		h.Skip("ripgrep is not installed")
	}
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	h.assertNoError(err)
	sourceDir := filepath.Join(strings.TrimSpace(string(goRoot)), "src")
	agent := h.newAgentCommand(h.buildToolsAgent(), h.startModel(3))
	for _, pattern := range []string{`ErrShortWrite`, `(?i)errshortwrite`, `func \w+Deadline\(`, `ErrShortWrite|ErrNoProgress`} {
		expected := "io/io.go:"
		if strings.HasPrefix(pattern, "func") {
			expected = "context/context.go:"
		}
		got := h.compareTrials(11,
			h.newCommandTrial(agent.withArgs("run", "-w", sourceDir, "--session-id", "temp/search", fmt.Sprintf(",fs.grep 'pattern=%s'", pattern)), expected),
			h.newCommandTrial(h.newIsolatedCommand(ripgrep, "--line-number", "--hidden", pattern, sourceDir), expected))
		h.reportRatio("`fs.grep` for `"+strings.ReplaceAll(pattern, "|", `\|`)+"`", got[0].toDuration(), "ripgrep", got[1].toDuration(), 2)
	}
}
