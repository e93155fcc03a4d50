package eye

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/internal/child"
)

const (
	// quitTimeout is how long FFmpeg may take to finish its last segment.
	quitTimeout = 5 * time.Second
	// The restart delay starts at minBackoff, and doubles up to maxBackoff while FFmpeg keeps failing.
	minBackoff, maxBackoff = 2 * time.Second, 30 * time.Second
	// pruneInterval is how often the disk limit is enforced while a segment grows.
	pruneInterval = 30 * time.Second
)

// runRecordLoop runs FFmpeg and restarts it with backoff, until ctx is done or a configuration error occurs.
func (w *watcher) runRecordLoop(ctx context.Context, program ffmpeg) error {
	var lastError string
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		startTime := time.Now()
		err := w.recordOnce(ctx, program)
		if ctx.Err() != nil || bub.KindOf(err) == bub.ErrorConfig {
			return err
		}
		if time.Since(startTime) > 2*maxBackoff {
			backoff, lastError = minBackoff, ""
		}
		if err.Error() != lastError {
			lastError = err.Error()
			w.log.Warn("screen recording failed; retrying", "error", err)
		}
		if err := channel.Sleep(ctx, backoff); err != nil {
			return err
		}
	}
}

// recordOnce runs FFmpeg once, and returns the reason why it stopped.
func (w *watcher) recordOnce(ctx context.Context, program ffmpeg) error {
	input, err := w.buildInputArgs(ctx, program)
	if err != nil {
		return err
	}
	// Live segments left by a crash, and this run's last segment on return, will not be written again.
	w.rotateSegments(time.Time{})
	defer w.rotateSegments(time.Time{})

	progress := &progressParser{lastFrameTime: getWallClockTime()}
	cmd := program.newCommand(w.cfg.buildRecordArgs(input)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.segments.getDir(stateLive), progress, progress
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	process, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer process.Stop(child.ShutdownTimeout)
	w.log.Info("recording the screen", "directory", string(w.segments))

	err = w.superviseRecorder(ctx, process, progress)
	// Windows has no signal that makes FFmpeg finalize a file, but the "q" key works on every platform.
	_, _ = io.WriteString(stdin, "q")
	select {
	case <-process.Exited():
	case <-time.After(quitTimeout):
	}
	return err
}

// superviseRecorder rotates finished segments until FFmpeg exits or stalls, or ctx is done.
func (w *watcher) superviseRecorder(ctx context.Context, process *child.Process, progress *progressParser) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var current, lastPruneTime time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-process.Exited():
			_, firstErrorLine := progress.getStatus()
			return fmt.Errorf("FFmpeg stopped: %s", cmp.Or(firstErrorLine, fmt.Sprint(cmp.Or(process.Wait(), errors.New("its input ended")))))
		case <-ticker.C:
		}
		if lastFrameTime, _ := progress.getStatus(); getWallClockTime().Sub(lastFrameTime) > w.stallTimeout+3*w.cfg.getSampleInterval() {
			return errors.New("FFmpeg stalled: no new frames")
		}

		live, err := w.segments.listSegments(stateLive)
		if err != nil {
			return err
		}
		// The current segment is the last one that differs from the previous current segment, even if the clock
		// was set back.
		previous := current
		for _, s := range live {
			if !s.startAgent.Equal(previous) {
				current = s.startAgent
			}
		}
		if len(live) > 1 || len(live) == 1 && time.Since(lastPruneTime) > pruneInterval {
			w.rotateSegments(current)
			lastPruneTime = time.Now()
		}
	}
}

// rotateSegments moves every live segment to the waiting state, except the one that started at current, and
// enforces the disk limit.
func (w *watcher) rotateSegments(current time.Time) {
	live, err := w.segments.listSegments(stateLive)
	for _, s := range live {
		if !s.startAgent.Equal(current) {
			err = errors.Join(err, w.segments.moveSegment(s, stateWaiting))
		}
	}
	undescribedCount, pruneErr := w.segments.pruneSegments(int64(w.cfg.MaxDiskMB) << 20)
	if err = errors.Join(err, pruneErr); err != nil {
		w.log.Warn("failed to prune recordings", "error", err)
	}
	if undescribedCount > 0 && w.cfg.AutoUnderstandEnabled {
		w.log.Warn("recordings were deleted before they were described; raise eye.max_disk_mb", "count", undescribedCount)
	}
}

// getWallClockTime returns the time without its monotonic reading, so that durations include system sleep. FFmpeg
// must restart after a sleep, or it fills the gap with copies of one frame.
func getWallClockTime() time.Time { return time.Now().Round(0) }

// A progressParser parses FFmpeg's progress and error output.
type progressParser struct {
	mu      sync.Mutex
	partial []byte
	frame   string
	// lastFrameTime is when the frame count last changed.
	lastFrameTime time.Time
	// firstErrorLine is the first error since lastFrameTime. Later errors are usually its consequences.
	firstErrorLine string
}

func (p *progressParser) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partial = append(p.partial, data...)
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	for line := range strings.Lines(string(p.partial[:end])) {
		line = strings.TrimSpace(line)
		switch key, value, _ := strings.Cut(line, "="); {
		case key == "frame" && value != p.frame:
			p.frame, p.lastFrameTime, p.firstErrorLine = value, getWallClockTime(), ""
		case strings.Contains(key, " ") && p.firstErrorLine == "":
			p.firstErrorLine = stripLogPrefix(line)
		}
	}
	p.partial = p.partial[end:]
	return len(data), nil
}

func (p *progressParser) getStatus() (lastFrameTime time.Time, firstErrorLine string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastFrameTime, p.firstErrorLine
}

// stripLogPrefix removes a prefix such as "[x11grab @ 0x55d0] ", which differs in every run, from an FFmpeg log
// line.
func stripLogPrefix(line string) string {
	if _, message, ok := strings.Cut(line, "] "); ok && line[0] == '[' {
		return message
	}
	return line
}
