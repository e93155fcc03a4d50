package eye

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// Frames are compared as grayscale thumbnails of this size.
	thumbWidth, thumbHeight = 160, 90
	// noiseThreshold is the largest change, out of 255, that compression causes in a thumbnail pixel.
	noiseThreshold = 12
	// minChangedPixels exceeds the combined change of a clock, a caret and the pointer.
	minChangedPixels = thumbWidth * thumbHeight / 200
)

// A changeDetector reads a stream of thumbnails and finds the frames in which the screen changed. It compares each
// frame with the last changed frame instead of the previous one, so that gradual changes such as slow typing
// accumulate.
type changeDetector struct {
	partial, reference []byte
	frameCount         int
	// changedFrames holds the indexes of the first frame and of every changed frame.
	changedFrames []int
}

func (c *changeDetector) Write(data []byte) (int, error) {
	const size = thumbWidth * thumbHeight
	for c.partial = append(c.partial, data...); len(c.partial) >= size; c.partial = c.partial[size:] {
		if thumb := c.partial[:size]; c.reference == nil || hasSignificantChange(c.reference, thumb) {
			c.reference, c.changedFrames = append(c.reference[:0], thumb...), append(c.changedFrames, c.frameCount)
		}
		c.frameCount++
	}
	return len(data), nil
}

func hasSignificantChange(a, b []byte) bool {
	pixels := 0
	for i := range a {
		if max(a[i], b[i])-min(a[i], b[i]) > noiseThreshold {
			pixels++
		}
	}
	return pixels > minChangedPixels
}

// selectSpreadFrames returns at most n of frames, sorted and including the first. It repeatedly selects the frame
// farthest from those already selected, so that a burst of changes such as scrolling does not dominate the sample.
func selectSpreadFrames(frames []int, n int) []int {
	selected := []int{frames[0]}
	for len(selected) < min(n, len(frames)) {
		var best, bestGap int
		for _, frame := range frames {
			gap := math.MaxInt
			for _, k := range selected {
				gap = min(gap, max(frame-k, k-frame))
			}
			if gap > bestGap {
				best, bestGap = frame, gap
			}
		}
		selected = append(selected, best)
	}
	slices.Sort(selected)
	return selected
}

// A frameSample holds the frames of a segment that are sent to the model.
type frameSample struct {
	start, end time.Time
	times      []time.Time
	images     []bub.Part
}

// sampleFrames extracts frames from s. It extracts none if the screen did not change.
func (w *watcher) sampleFrames(ctx context.Context, program ffmpeg, s segment) (frameSample, error) {
	// The "file:" prefix stops FFmpeg from parsing a colon in the path as a protocol.
	path, interval := "file:"+w.segments.getPath(s), w.cfg.getSampleInterval()
	var c changeDetector
	filter := fmt.Sprintf("fps=%s,scale=%d:%d:flags=area", w.cfg.formatFrameRate(), thumbWidth, thumbHeight)
	if err := program.runConversion(ctx, &c, "-i", path, "-vf", filter, "-pix_fmt", "gray", "-f", "rawvideo"); err != nil {
		return frameSample{}, err
	}
	start := s.startAgent.In(w.dailyLog.zone)
	result := frameSample{start: start, end: start.Add(time.Duration(c.frameCount) * interval)}
	if len(c.changedFrames) < 2 {
		return result, nil
	}
	for _, frame := range selectSpreadFrames(c.changedFrames, w.cfg.UnderstandFrames) {
		offset := time.Duration(frame) * interval
		var image bytes.Buffer
		err := program.runConversion(ctx, &image, "-ss", fmt.Sprintf("%.3f", offset.Seconds()), "-i", path,
			"-frames:v", "1", "-c:v", "mjpeg", "-q:v", "4", "-f", "image2pipe")
		if err != nil {
			return frameSample{}, err
		}
		if image.Len() > 0 { // The output is empty past the end of a truncated segment.
			result.times = append(result.times, start.Add(offset))
			result.images = append(result.images, bub.Part{MIME: "image/jpeg", Data: image.Bytes()})
		}
	}
	return result, nil
}
