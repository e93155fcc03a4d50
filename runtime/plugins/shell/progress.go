package shell

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// progressInterval is the minimum interval between two progress updates of a command.
	progressInterval = 100 * time.Millisecond
	// maxProgressBytes limits the output in one update.
	maxProgressBytes = 16 << 10
)

// startReportingOutput reports the tail of j's output to the progress observer of ctx, until stop is called.
func (j *job) startReportingOutput(ctx context.Context) (stop func()) {
	observer := bub.ProgressObserverFromContext(ctx)
	if observer == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for reported := ""; ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if tail := j.readTailLines(); tail != reported && tail != "" {
				reported = tail
				observer(bub.ToolProgress{Output: tail})
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}

// readTailLines returns the lines in the last maxProgressBytes of j's output, with credentials masked. It omits
// partial lines, in which a partial credential would not be masked.
func (j *job) readTailLines() string {
	offset := j.output.getTotalBytes() - maxProgressBytes
	text, _ := j.output.readRange(offset, -1)
	text = j.filter.maskCredentials(text)
	text = text[:strings.LastIndexAny(text, "\r\n")+1]
	if offset > 0 {
		text = text[strings.IndexAny(text, "\r\n")+1:]
	}
	return text
}
