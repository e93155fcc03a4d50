package agenttest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
)

func TestBinariesRun(t *testing.T) {
	for name, binary := range map[string]string{
		"echo":   agenttest.Build(t, "echo"),
		"parrot": agenttest.BuildManifest(t, "name = 'parrot'\nplugins = ['echo']\n"),
	} {
		cmd := exec.CommandContext(t.Context(), binary, "version")
		cmd.Env = append(os.Environ(), "HOME="+t.TempDir())
		if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), name) {
			t.Errorf("%s version: %q, %v", name, out, err)
		}
	}
}
