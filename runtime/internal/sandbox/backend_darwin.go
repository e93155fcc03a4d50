package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const seatbeltProgram = "/usr/bin/sandbox-exec"

// Detect returns the Seatbelt backend after a probe has shown that it confines a command. Seatbelt is undocumented,
// and fails within another sandbox.
func Detect() (Backend, error) {
	tempDir, err := os.MkdirTemp("", "bub-probe-")
	if err != nil {
		return Backend{}, err
	}
	defer os.RemoveAll(tempDir)
	dir, err := filepath.EvalSymlinks(tempDir)
	if err != nil {
		return Backend{}, err
	}
	writableDir := filepath.Join(dir, "writable")
	hiddenFile := filepath.Join(writableDir, "hidden")
	if err := errors.Join(os.Mkdir(writableDir, 0o700), os.WriteFile(hiddenFile, nil, 0o600)); err != nil {
		return Backend{}, err
	}
	cmd := exec.Command("/bin/sh", "-c", "touch writable/new && ! touch new && ! cat writable/hidden")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}
	Backend{}.Confine(cmd, Policy{Rules: []Rule{{writableDir, Writable}, {hiddenFile, Hidden}}, FixedPaths: []string{hiddenFile}})
	if output, err := cmd.CombinedOutput(); err != nil {
		return Backend{}, fmt.Errorf("%s did not confine a probe: %w: %s", seatbeltProgram, err, bytes.TrimSpace(output))
	}
	return Backend{}, nil
}

// Confine changes cmd so that it runs under policy.
func (Backend) Confine(cmd *exec.Cmd, policy Policy) {
	cmd.Args = slices.Concat([]string{seatbeltProgram}, policy.FormatSeatbeltArguments(), []string{"--", cmd.Path}, cmd.Args[1:])
	cmd.Path = seatbeltProgram
}
