//go:build unix

package shell_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/shell"
)

func TestOutputIsMaskedOutsideTheSandbox(t *testing.T) {
	host := bubtest.NewHost(t)
	plugin := shell.New(shell.Config{}, host)
	defer plugin.Close()
	content := "COLOR=turquoise\nDB_PASSWORD=dummy-value\n# -----BEGIN PRIVATE KEY-----\n# " + strings.Repeat("dummy", 12) + "\n"
	if err := os.WriteFile(filepath.Join(host.Workspace(), ".env.local"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, isOperator := range []bool{true, false} {
		in := shell.BashArgs{Cmd: "cat .env.local", TimeoutSeconds: 120, Unsandboxed: !isOperator}
		got, err := plugin.Bash(bub.WithOperatorCommand(t.Context(), isOperator), host.State(bubtest.Message("")), in)
		if err != nil || strings.Contains(got, "dummy") || !strings.Contains(got, "COLOR=turquoise") {
			t.Errorf("isOperator=%t: got %q, %v", isOperator, got, err)
		}
	}
}
