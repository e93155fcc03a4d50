package scenario

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// runTimeout limits one run of a scenario.
const runTimeout = 10 * time.Minute

// ExecuteProcess runs job in binary, which was built with the overlay of [WriteOverlay]. Of environ, the process
// inherits only what it needs to run programs and to make connections.
func ExecuteProcess(ctx context.Context, binary string, environ []string, job protocol.Job) (*protocol.Trace, error) {
	input, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, binary)
	cmd.Dir, cmd.Env = filepath.Join(job.Dir, protocol.WorkspaceDir), buildEnviron(environ, job.Dir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &output, &output
	// An interrupt lets the agent stop its own child processes. WaitDelay then kills it.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second
	runErr := cmd.Run()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the scenario did not finish within %v: %w", runTimeout, ctx.Err())
	}
	if cmd.ProcessState == nil {
		return nil, runErr
	}
	text, err := os.ReadFile(filepath.Join(job.Dir, protocol.TraceFile))
	if err != nil {
		return nil, fmt.Errorf("the agent exited before the scenario ended (%v):\n%s", cmd.ProcessState, truncateText(output.String()))
	}
	trace := new(protocol.Trace)
	return trace, json.Unmarshal(text, trace)
}

func buildEnviron(environ []string, dir string) []string {
	inherited := []string{"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}
	environ = slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inherited, strings.ToUpper(name))
	})
	home, temp := filepath.Join(dir, protocol.UserHomeDir), filepath.Join(dir, protocol.TempDir)
	return append(environ, "TZ=UTC", "HOME="+home, "USERPROFILE="+home, "TMPDIR="+temp, "TMP="+temp)
}
