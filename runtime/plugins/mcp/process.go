package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
)

// A process is a connection to a server that runs as a child process. The SDK's own transport would not terminate
// its descendants, and under npx the server is a descendant.
type process struct {
	*sdk.IOTransport
	lifetime
	child  *child.Process
	stderr stderrSummary
}

func startProcess(s Server, host bub.Host, writeTimeout time.Duration) (connection, error) {
	dir, err := prepareWorkingDir(s, host)
	if err != nil {
		return nil, err
	}
	program := s.Command
	if filepath.Base(program) != program && !filepath.IsAbs(program) && !strings.Contains(program, " ") {
		program = filepath.Join(dir, program)
	}
	path, err := child.FindProgram(program, getInstallHint(s.Command))
	if err != nil {
		return nil, err
	}

	cmd := exec.Command(path, s.Args...)
	cmd.Dir = dir
	cmd.Env, _ = child.WithholdCredentials(host.Settings().Environ(), nil)
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// Unlike the pipes of os/exec, these can be read to EOF after the child has exited.
	childIn, toChild, errIn := os.Pipe()
	fromChild, childOut, errOut := os.Pipe()
	defer childIn.Close()
	defer childOut.Close()
	p := &process{lifetime: newLifetime(), IOTransport: &sdk.IOTransport{
		Reader: &jsonLineFilter{Closer: fromChild, lines: textfile.NewScanner(fromChild, maxResponseBytes)},
		Writer: timeoutWriter{toChild, writeTimeout},
	}}
	context.AfterFunc(p.ctx, func() { _, _ = toChild.Close(), fromChild.Close() })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, &p.stderr
	if err = cmp.Or(errIn, errOut); err == nil {
		p.child, err = child.Start(cmd)
	}
	if err != nil {
		p.abort()
		return nil, err
	}
	return p, nil
}

// prepareWorkingDir returns the directory in which s starts. The default is not the workspace, where npx and
// "python -m" would prefer a cloned repository's code to the server's.
func prepareWorkingDir(s Server, host bub.Host) (string, error) {
	dir := s.Cwd
	switch {
	case dir == "":
		dir = filepath.Join(host.Home(), "mcp")
		if os.MkdirAll(dir, 0o700) != nil { // The home is read-only.
			return filepath.VolumeName(dir) + string(filepath.Separator), nil
		}
	case !filepath.IsAbs(dir):
		dir = filepath.Join(host.Workspace(), dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf(`working directory %s does not exist or is not a directory; fix the server's "cwd"`, dir)
	}
	return dir, nil
}

func getInstallHint(command string) string {
	switch {
	case command == "npx", command == "node":
		return "install Node.js"
	case command == "uvx", command == "uv":
		return "install uv"
	case strings.Contains(command, " "):
		return `put only the program in "command", and its arguments in "args"`
	case strings.HasPrefix(command, "."):
		return `give its full path as the "command", or set "cwd" to "." for the workspace`
	}
	return `install it, or give its full path as the "command"`
}

func (p *process) close(failure error) error {
	p.abort()
	var exit error
	select {
	case <-p.child.Exited():
		exit = cmp.Or(p.child.Wait(), errors.New("exit status 0"))
	case <-time.After(shutdownTimeout):
	}
	p.child.Stop(child.ShutdownTimeout)

	if _, timedOut := errors.AsType[timeoutError](failure); exit != nil && !timedOut {
		failure = fmt.Errorf("process exited: %w", exit)
	}
	if errorLine := p.stderr.errorLine; errorLine != "" {
		return fmt.Errorf("%w; stderr: %.300s", failure, errorLine)
	}
	return failure
}

// stderrSummary retains the stderr line most likely to explain a server's exit: the last line containing "error:",
// unless more than 30 lines follow it, or else the last non-empty line.
type stderrSummary struct {
	errorLine string
	// retainLineCount is the number of further lines for which errorLine is kept before a non-error line replaces
	// it.
	retainLineCount int
}

func (w *stderrSummary) Write(p []byte) (int, error) {
	const maxStackTraceLines = 30
	for line := range strings.Lines(string(p)) {
		line = strings.TrimSpace(line)
		switch w.retainLineCount--; {
		case strings.Contains(strings.ToLower(line), "error:"):
			w.errorLine, w.retainLineCount = line, maxStackTraceLines
		case line != "" && w.retainLineCount < 0:
			w.errorLine = line
		}
	}
	return len(p), nil
}

// A timeoutWriter fails a write after writeTimeout, so that a server that has stopped reading cannot block a call
// past its deadline.
type timeoutWriter struct {
	*os.File
	writeTimeout time.Duration
}

func (w timeoutWriter) Write(p []byte) (int, error) {
	_ = w.SetWriteDeadline(time.Now().Add(w.writeTimeout)) // A pipe has no deadlines on Windows.
	return w.File.Write(p)
}

// jsonLineFilter drops the lines that are not JSON-RPC messages. Servers also print banners and JSON logs, which
// other clients skip and the SDK treats as a broken connection.
type jsonLineFilter struct {
	io.Closer
	lines  *bufio.Scanner
	unread []byte
}

// isMessageLine reports whether line is a JSON-RPC message, or a batch of them.
func isMessageLine(line []byte) bool {
	batch := make([]struct{ JSONRPC string }, 1)
	var target any = &batch[0]
	if bytes.HasPrefix(line, []byte("[")) {
		target = &batch
	}
	return json.Unmarshal(line, target) == nil && len(batch) > 0 && batch[0].JSONRPC == "2.0"
}

func (j *jsonLineFilter) Read(p []byte) (int, error) {
	for len(j.unread) == 0 {
		if !j.lines.Scan() {
			if errors.Is(j.lines.Err(), bufio.ErrTooLong) {
				return 0, fmt.Errorf("message exceeds the limit of %d MiB", maxResponseBytes>>20)
			}
			return 0, cmp.Or(j.lines.Err(), io.EOF)
		}
		if line := bytes.TrimSpace(j.lines.Bytes()); isMessageLine(line) {
			j.unread = slices.Concat(line, []byte("\n"))
		}
	}
	n := copy(p, j.unread)
	j.unread = j.unread[n:]
	return n, nil
}
