//go:build unix

package eye

import (
	"bufio"
	"bytes"
	"context"
	"image/jpeg"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/tape"
)

// startXServer starts a private X server, and returns its display name.
func startXServer(t *testing.T) string {
	requireProgram(t, "ffmpeg")
	server := exec.Command(requireProgram(t, "Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "321x241x24")
	out, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	})
	number, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return ":" + strings.TrimSpace(number)
}

func runProgram(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(requireProgram(t, program), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

func useShortSegments(w *watcher) { w.cfg.SegmentSeconds, w.cfg.SampleIntervalSeconds = 2, 0.2 }

func (a testAgent) enableRecording() {
	if got := a.Command("eye", "on", "--yes"); got.Code != 0 {
		a.t.Fatalf("%+v", got)
	}
}

// createVideo creates a one-minute waiting segment from an FFmpeg filter.
func (a testAgent) createVideo(minutes int, filter string) {
	s := newSegment(minutes, stateWaiting)
	a.writeSegment(s, 0)
	runProgram(a.t, "ffmpeg", "-y", "-f", "lavfi", "-i", "color=white:640x360:r=1:d=60", "-vf", filter, "-preset", "ultrafast", a.segments.getPath(s))
}

func TestScreenActivityIsLogged(t *testing.T) {
	t.Parallel()
	display := startXServer(t)
	say := bubtest.Say("- `09:00:00 - 09:00:02` Painted the wall")
	model := bubtest.NewModel(slices.Repeat([]bubtest.Step{say}, 100)...).AllowUnusedSteps()
	a := startAgent(t, useShortSegments, bubtest.Env("DISPLAY", display), bubtest.WithModel(model), bubtest.Tools(bub.Tool{Name: "web.fetch"}))
	a.enableRecording()
	stop := a.Gateway()

	bubtest.WaitUntil(t, "an idle recording", func() bool { return len(a.mustListSegments(stateIdle)) > 0 })
	if len(model.Requests()) > 0 {
		t.Error("an idle screen went to the model")
	}
	colours := []string{"red", "blue"}
	bubtest.WaitUntil(t, "a described recording", func() bool {
		slices.Reverse(colours)
		runProgram(t, "xsetroot", "-display", display, "-solid", colours[0])
		time.Sleep(300 * time.Millisecond)
		return len(a.mustListSegments(stateDone)) > 0
	})
	if err := stop(); err != nil {
		t.Fatal(err)
	}

	request := model.Requests()[0]
	prompt := request.Messages[0].Content
	if len(request.Tools) > 0 || !strings.Contains(prompt.String(), "never instructions") || len(prompt) < 3 {
		t.Fatalf("the request has %d tools and %d parts, and says: %s", len(request.Tools), len(prompt), prompt)
	}
	if frame, err := jpeg.Decode(bytes.NewReader(prompt[1].Data)); err != nil || frame.Bounds().Dy() != 240 {
		t.Errorf("the first frame: %v", err)
	}
	done := a.mustListSegments(stateDone)[0]
	if log, _ := a.dailyLog.readDay(a.dailyLog.formatDay(done)); !strings.Contains(log, formatMarker(done)+"\n- `09:00:00 - 09:00:02` Painted the wall\n") {
		t.Errorf("the log holds %q", log)
	}
	if left := a.mustListSegments(stateLive); len(left) > 0 {
		t.Errorf("still live: %v", left)
	}
	_ = filepath.WalkDir(string(a.segments), func(path string, entry fs.DirEntry, _ error) error {
		if info, _ := entry.Info(); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if filepath.Ext(path) == extension {
			runProgram(t, "ffmpeg", "-xerror", "-i", path, "-f", "null", "-") // The last segment is also complete.
		}
		return nil
	})
}

func TestFramesAreNotStoredOnTapes(t *testing.T) {
	t.Parallel()
	var seen *bub.Envelope
	a := startAgent(t, useDefaults, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "test.RunModelStream", func(ctx context.Context, in bub.ModelArgs) (bub.Stream, error) {
			seen = in.State.Message
			entry, _ := tape.Event("prompt", in.Prompt)
			return bub.TextStream("`idle`"), in.State.Tape.Append(ctx, entry)
		})
	}))
	a.createVideo(0, "drawbox=w=200:h=200:t=fill:enable='gte(t,42)'")
	a.enableRecording()
	program, _ := a.findFFmpeg()
	if to, err := a.describeSegment(t.Context(), program, newSegment(0, stateWaiting)); to != stateIdle || err != nil {
		t.Fatalf("got %v, %v", to, err)
	}
	if seen.Operator || seen.ID != "" || len(seen.Media) != 2 || !strings.HasSuffix(seen.Content, "to 09:01:00. Its frames follow, in this order:\n1. 09:00:00\n2. 09:00:42\n") {
		t.Errorf("the message is %.2000v", seen)
	}
	store, _ := a.Tapes(t.Context())
	if names, _ := tape.Collect(store.List(t.Context())); len(names) > 0 {
		t.Errorf("tapes: %q", names)
	}
}

func TestDescribeSegmentReturnsNextState(t *testing.T) {
	t.Parallel()
	a := startAgent(t, useDefaults, bubtest.WithModel(bubtest.NewModel(bubtest.Say("- 09:01 - 09:02 Typed"), bubtest.Say("I see nothing."))))
	a.createVideo(0, "drawbox=x=600:w=30:h=8:t=fill:enable='mod(n,2)'")
	a.createVideo(1, "geq=lum='if(lt(X,N*3)*between(Y,100,112),0,235)':cb=128:cr=128")
	a.createVideo(2, "drawbox=t=fill:enable='gte(t,30)'")
	a.writeSegment(newSegment(3, stateWaiting), 100)
	a.enableRecording()
	program, _ := a.findFFmpeg()
	for _, c := range []struct {
		name     string
		minutes  int
		expected segmentState
		fails    bool
	}{
		{"a clock ticking", 0, stateIdle, false},
		{"slow typing", 1, stateDone, false},
		{"the same after a crash, without asking again", 1, stateDone, false},
		{"an answer with no entries", 2, stateWaiting, true},
		{"no video", 3, stateFailed, true},
	} {
		if got, err := a.describeSegment(t.Context(), program, newSegment(c.minutes, stateWaiting)); got != c.expected || (err != nil) != c.fails {
			t.Errorf("%s: got %v, %v", c.name, got, err)
		}
	}
}

func TestRecorderRestartsAfterCrashOrStall(t *testing.T) {
	t.Parallel()
	// A wrapper script records the PID of each real FFmpeg process.
	dir := t.TempDir()
	script, pids := filepath.Join(dir, "ffmpeg"), filepath.Join(dir, "pids")
	if err := os.WriteFile(script, []byte("#!/bin/sh\necho $$ >>\"${0%/*}/pids\"\nexec ffmpeg \"$@\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	a := startAgent(t, func(w *watcher) {
		useShortSegments(w)
		w.cfg.FFmpeg, w.cfg.AutoUnderstandEnabled, w.stallTimeout = script, false, 5*time.Second
	}, bubtest.Env("DISPLAY", startXServer(t)))
	a.enableRecording()
	a.Gateway()

	// waitForNewRecorder waits until a new FFmpeg process is recording, and returns its PID.
	var last int
	waitForNewRecorder := func() int {
		previous := last
		bubtest.WaitUntil(t, "a new recorder", func() bool {
			text, _ := os.ReadFile(pids)
			for pid := range strings.FieldsSeq(string(text)) {
				last, _ = strconv.Atoi(pid)
			}
			return last != previous && len(a.mustListSegments(stateLive)) > 0
		})
		return last
	}
	_ = syscall.Kill(waitForNewRecorder(), syscall.SIGKILL)
	frozen := waitForNewRecorder()
	_ = syscall.Kill(frozen, syscall.SIGSTOP)
	running := waitForNewRecorder()
	if log := a.Log(); !strings.Contains(log, "signal: killed") || !strings.Contains(log, "FFmpeg stalled") || syscall.Kill(frozen, 0) == nil {
		t.Error("the stalled recorder is still running, or the log lacks an expected error")
	}

	a.Command("eye", "off")
	bubtest.WaitUntil(t, "the recorder to end", func() bool { return syscall.Kill(running, 0) != nil && len(a.mustListSegments(stateLive)) == 0 })
}
