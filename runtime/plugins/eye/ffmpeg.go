package eye

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/runtime/internal/child"
)

var errUnreadable = errors.New("FFmpeg cannot read the recording")

// An ffmpeg holds the path and the environment with which FFmpeg is run.
type ffmpeg struct {
	path string
	env  []string
}

func (w *watcher) findFFmpeg() (ffmpeg, error) {
	path, err := child.FindProgram(w.cfg.FFmpeg, "install FFmpeg, or set eye.ffmpeg")
	if err == nil {
		path, err = filepath.Abs(path) // The recorder has a different working directory.
	}
	// FFmpeg names each segment by local time, so TZ makes the names UTC.
	return ffmpeg{path, append(w.host.Settings().Environ(), "TZ=UTC0")}, err
}

func (f ffmpeg) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(f.path, append([]string{"-hide_banner", "-nostats"}, args...)...)
	cmd.Env = f.env
	return cmd
}

// runConversion runs FFmpeg with args until it exits, and writes its output to out.
func (f ffmpeg) runConversion(ctx context.Context, out io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := f.newCommand(append([]string{"-nostdin", "-loglevel", "error"}, append(args, "pipe:1")...)...)
	cmd.Stdout, cmd.Stderr = out, &stderr
	err := child.Run(ctx, cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		first, _, _ := strings.Cut(stderr.String(), "\n")
		return fmt.Errorf("%w: %s", errUnreadable, stripLogPrefix(strings.TrimSpace(first)))
	} else if err != nil {
		return fmt.Errorf("running FFmpeg: %w", err)
	}
	return nil
}
