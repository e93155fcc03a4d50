package eye

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/child"
)

// maxBitrate, in kbit/s, limits the size of the live segment, which pruning cannot delete.
const maxBitrate = 1200

// buildInputArgs returns FFmpeg's input arguments for capturing the screen.
func (w *watcher) buildInputArgs(ctx context.Context, program ffmpeg) ([]string, error) {
	screen, rate := w.cfg.DisplayIndex, w.cfg.formatFrameRate()
	switch w.goos {
	case "windows":
		return []string{"-f", "gdigrab", "-framerate", rate, "-i", "desktop"}, nil

	case "darwin":
		if screen == "" {
			var devices bytes.Buffer
			cmd := program.newCommand("-f", "avfoundation", "-list_devices", "true", "-i", "")
			cmd.Stderr = &devices
			_ = child.Run(ctx, cmd) // -list_devices always exits with an error.
			if screen = findFirstScreen(devices.String()); screen == "" {
				return nil, bub.Errorf(bub.ErrorTemporary,
					"FFmpeg found no screen capture device; allow Screen Recording in the system's privacy settings, or set eye.display_index")
			}
		}
		return []string{"-f", "avfoundation", "-framerate", "1", "-pixel_format", "nv12", "-capture_cursor", "1", "-i", screen + ":none"}, nil
	}

	getenv := w.host.Settings().Getenv
	if screen == "" && getenv("WAYLAND_DISPLAY") != "" { // XWayland's display would be recorded as black.
		return nil, bub.Errorf(bub.ErrorConfig, "a Wayland screen cannot be recorded; log in to an X11 session, or set eye.display_index to an X11 display")
	}
	if _, err := strconv.Atoi(screen); err == nil {
		screen = ":" + screen
	}
	if screen = cmp.Or(screen, getenv("DISPLAY")); screen == "" {
		return nil, bub.Errorf(bub.ErrorConfig, "no display to record; set DISPLAY or eye.display_index")
	}
	// Without -probesize, FFmpeg spends many seconds of frames estimating the frame rate.
	return []string{"-f", "x11grab", "-framerate", rate, "-probesize", "32", "-i", screen}, nil
}

// findFirstScreen returns the index of the first screen in AVFoundation's device list, which lists cameras first.
func findFirstScreen(devices string) string {
	if match := regexp.MustCompile(`\[(\d+)\] Capture screen`).FindStringSubmatch(devices); match != nil {
		return match[1]
	}
	return ""
}

func (c Config) formatFrameRate() string {
	return fmt.Sprintf("1000/%d", c.getSampleInterval().Milliseconds())
}

// buildRecordArgs returns FFmpeg's arguments for recording. FFmpeg writes segments to its working directory and
// progress to stdout.
func (c Config) buildRecordArgs(input []string) []string {
	height := "ih"
	if c.ScaleHeight > 0 {
		height = fmt.Sprintf("min(ih,%d)", c.ScaleHeight)
	}
	// A segment can end only at a keyframe. Each keyframe also ends an MP4 fragment, which stays playable if
	// FFmpeg is killed.
	keyframeInterval := float64(c.SegmentSeconds) / float64((c.SegmentSeconds+59)/60)
	return slices.Concat(
		[]string{"-loglevel", "error", "-progress", "pipe:1"},
		input,
		[]string{"-an", "-vf", fmt.Sprintf("fps=%s,scale=-2:'2*trunc(%s/2)'", c.formatFrameRate(), height)},
		// Without zerolatency the encoder buffers frames, which delays the timestamp in a segment's name.
		[]string{"-c:v", "libx264", "-preset", "veryfast", "-tune", "stillimage,zerolatency", "-crf", "28", "-pix_fmt", "yuv420p"},
		[]string{"-maxrate", fmt.Sprint(maxBitrate, "k"), "-bufsize", fmt.Sprint(2*maxBitrate, "k")},
		[]string{"-force_key_frames", fmt.Sprintf("expr:gte(t,n_forced*%g-0.001)", keyframeInterval)},
		[]string{"-f", "segment", "-segment_time", strconv.Itoa(c.SegmentSeconds), "-reset_timestamps", "1"},
		[]string{"-segment_format_options", "movflags=+frag_keyframe+empty_moov:flush_packets=1", "-strftime", "1", namePattern},
	)
}
