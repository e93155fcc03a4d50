package eye

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestRecordingRequiresConsent(t *testing.T) {
	a := startAgent(t, func(w *watcher) { w.cfg.FFmpeg, _ = os.Executable() })
	if got := a.Command("gateway"); got.Code != 1 || !strings.Contains(got.Stderr, "turn it on with: acme eye on") {
		t.Errorf("gateway: %+v", got)
	}
	for _, answer := range []string{"", "\n", "no\n"} {
		if got := a.Pipe(answer, "eye", "on"); got.Code != 1 || a.consent.isGranted() {
			t.Errorf("%q: %+v", answer, got)
		}
	}
	if got := a.Pipe("Y\r\n", "eye", "on"); !strings.Contains(got.Stdout, "Frames are sent to the model") || !a.consent.isGranted() {
		t.Errorf("on: %+v", got)
	}
	if a.Command("eye", "off"); !strings.HasPrefix(a.Command("eye", "status").Stdout, "Recording is off") {
		t.Error("it is still on")
	}
}

func TestMissingFFmpegError(t *testing.T) {
	a := startAgent(t, func(w *watcher) { w.cfg.FFmpeg = "no-such-ffmpeg" })
	if err := a.consent.grantConsent(); err != nil {
		t.Fatal(err)
	}
	expected := "acme: channel eye: cannot find the program no-such-ffmpeg; install FFmpeg, or set eye.ffmpeg\n"
	if got := a.Command("gateway"); got.Code != 1 || !strings.HasSuffix(got.Stderr, expected) {
		t.Errorf("got %+v", got)
	}
}

func TestCaptureInput(t *testing.T) {
	for _, c := range []struct{ goos, display, variable, expected string }{
		{"linux", "", "DISPLAY", "-f x11grab -framerate 1000/1000 -probesize 32 -i :7"},
		{"freebsd", "1", "WAYLAND_DISPLAY", "-i :1"},
		{"linux", "", "WAYLAND_DISPLAY", "a Wayland screen cannot be recorded"},
		{"linux", "", "OTHER", "no display to record"},
		{"darwin", "2", "OTHER", "-f avfoundation -framerate 1 -pixel_format nv12 -capture_cursor 1 -i 2:none"},
		{"windows", "", "OTHER", "-f gdigrab -framerate 1000/1000 -i desktop"},
	} {
		a := startAgent(t, func(w *watcher) { w.goos, w.cfg.DisplayIndex = c.goos, c.display }, bubtest.Env(c.variable, ":7"))
		args, err := a.buildInputArgs(t.Context(), ffmpeg{})
		if err != nil {
			args = []string{err.Error()}
		}
		if got := strings.Join(args, " "); !strings.Contains(got, c.expected) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	const devices = "[AVFoundation indev @ 0x7f] [0] FaceTime HD Camera\n[AVFoundation indev @ 0x7f] [3] Capture screen 0\n"
	if got := findFirstScreen(devices); got != "3" {
		t.Errorf("the screen is device %q", got)
	}
}

func TestPruningFollowsEvictionOrder(t *testing.T) {
	a := startAgent(t, useDefaults)
	order := []segment{newSegment(5, stateIdle), newSegment(1, stateDone), newSegment(2, stateDone), newSegment(0, stateFailed), newSegment(3, stateWaiting), newSegment(6, stateLive)}
	for _, s := range order {
		a.writeSegment(s, 10)
	}
	foreign := filepath.Join(a.segments.getDir(stateIdle), "holiday.mp4")
	_ = os.WriteFile(foreign, make([]byte, 99), 0o600)
	for i := range order {
		undescribedCount, err := a.segments.pruneSegments(int64(10 * (len(order) - 1 - i)))
		if err != nil || (undescribedCount == 1) != (order[i].state == stateWaiting) {
			t.Fatalf("step %d: %d were lost, %v", i, undescribedCount, err)
		}
		for j, s := range order {
			if _, err := os.Stat(a.segments.getPath(s)); (err == nil) != (j > i || s.state == stateLive) {
				t.Errorf("step %d: %v: %v", i, s, err)
			}
		}
	}
	if _, err := os.Stat(foreign); err != nil {
		t.Error(err)
	}
}

func TestSelectSpreadFrames(t *testing.T) {
	if got, expected := selectSpreadFrames([]int{0, 1, 2, 3, 4, 5, 400, 401, 890}, 3), []int{0, 401, 890}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestTemporaryErrorsDoNotCountAsAttempts(t *testing.T) {
	a := startAgent(t, useDefaults)
	a.writeSegment(newSegment(0, stateWaiting), 1)
	a.writeSegment(newSegment(15, stateWaiting), 1)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 48*time.Hour)
		defer cancel()
		online, attempts := time.Now().Add(24*time.Hour), map[bool]int{}
		_ = a.processWaitingSegments(ctx, func(_ context.Context, s segment) (segmentState, error) {
			offline := time.Now().Before(online)
			switch attempts[offline]++; {
			case offline:
				return stateWaiting, bub.Errorf(bub.ErrorTemporary, "no network")
			case s.startAgent.Minute() == 0:
				return stateWaiting, errors.New("refused")
			}
			return stateDone, nil
		})
		if attempts[true] != 29 || attempts[false] != maxAttempts+1 || len(a.mustListSegments(stateFailed)) != 1 || len(a.mustListSegments(stateDone)) != 1 {
			t.Errorf("tries: %v; failed: %v; done: %v", attempts, a.mustListSegments(stateFailed), a.mustListSegments(stateDone))
		}
	})
}
