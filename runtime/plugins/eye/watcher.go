package eye

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// pollInterval is how often the consent file, the recorder and the waiting segments are checked.
const pollInterval = time.Second

// A watcher implements [bub.Channel] for screen recording.
type watcher struct {
	cfg  Config
	host bub.Host
	log  *slog.Logger
	goos string
	// stallTimeout is how long FFmpeg may produce no frame, in addition to three sample intervals.
	stallTimeout time.Duration

	consent  consentFile
	segments segmentStore
	dailyLog dailyLog
}

func (w *watcher) Name() string    { return channelName }
func (w *watcher) AlwaysOn() bool  { return true }
func (w *watcher) Exclusive() bool { return true }

// Send does nothing, because a description is read from its turn's stream.
func (w *watcher) Send(context.Context, *bub.Envelope) error { return nil }

func (w *watcher) Configured() error {
	if !w.consent.isGranted() {
		return bub.Errorf(bub.ErrorConfig, "screen recording is off; turn it on with: %s eye on", w.host.Brand().Name)
	}
	return nil
}

// Run records and describes the screen while the user's consent is granted.
func (w *watcher) Run(ctx context.Context) error {
	for w.waitForConsent(ctx, true) {
		consentCtx, cancel := context.WithCancel(ctx)
		go func() {
			w.waitForConsent(consentCtx, false)
			cancel()
		}()
		err := w.recordAndDescribe(consentCtx)
		stopped := consentCtx.Err() != nil
		if cancel(); !stopped {
			return err
		}
	}
	return nil
}

// waitForConsent blocks until the consent state equals granted. It returns false if ctx is done first.
func (w *watcher) waitForConsent(ctx context.Context, granted bool) bool {
	for ctx.Err() == nil && w.consent.isGranted() != granted {
		_ = channel.Sleep(ctx, pollInterval)
	}
	return ctx.Err() == nil
}

func (w *watcher) recordAndDescribe(ctx context.Context) error {
	program, err := w.findFFmpeg()
	if err != nil {
		return err
	}
	if err := w.segments.createDirs(); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.runRecordLoop(ctx, program) })
	if w.cfg.AutoUnderstandEnabled {
		group.Go(func() error { return w.runDescribeLoop(ctx, program) })
	}
	return group.Wait()
}
