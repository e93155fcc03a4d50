package slack

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	// maxPending limits the messages that wait for a busy chat or a download.
	maxPending    = 256
	maxEventBytes = 4 << 20
	// ackTimeout limits the wait for the library's send buffer, which fills while it reconnects.
	ackTimeout = time.Second
)

// Run receives events over Socket Mode. The library reconnects when the connection fails or Slack requests it.
func (b *bot) Run(ctx context.Context) error {
	if err := b.Configured(); err != nil {
		return err
	}
	r := &eventReader{bot: b, socket: socketmode.New(b.api.Client, socketmode.OptionReadLimit(maxEventBytes)), envelopeIDs: map[*channel.Arrival]string{}}
	err := b.api.callWithRetry(ctx, "auth.test", func(ctx context.Context) error {
		identity, err := b.api.AuthTestContext(ctx)
		if err == nil {
			r.botUserID = identity.UserID
		}
		return err
	})
	if err != nil {
		return err
	}
	if r.threads, err = loadThreadList(ctx, b.host, r.botUserID); err != nil {
		return err
	}

	var socketGroup sync.WaitGroup
	defer socketGroup.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	socketGroup.Go(func() { cancel(classifySocketError(r.socket.RunContext(ctx))) })
	return r.consumeEvents(ctx)
}

func classifySocketError(err error) error {
	return classifyError("apps.connections.open", "slack.app_token", err)
}

// An eventReader converts Socket Mode events to messages. It acknowledges a message only after it is stored or
// rejected, so that Slack redelivers any other.
type eventReader struct {
	*bot
	socket    *socketmode.Client
	botUserID string
	threads   *threadList
	// pending holds the arrivals that are not admitted yet, and envelopeIDs the ID that acknowledges each.
	pending     []*channel.Arrival
	envelopeIDs map[*channel.Arrival]string
}

// consumeEvents handles events until ctx is done or an error occurs.
func (r *eventReader) consumeEvents(ctx context.Context) error {
	for {
		events := r.socket.Events
		if len(r.pending) >= maxPending {
			events = nil
		}
		var retry <-chan time.Time
		if len(r.pending) > 0 {
			retry = time.After(channel.BusyRetryInterval)
		}
		select {
		case event := <-events:
			if err := r.handleEvent(ctx, event); err != nil {
				return err
			}
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := r.admitPending(ctx); err != nil {
			return err
		}
	}
}

func (r *eventReader) handleEvent(ctx context.Context, event socketmode.Event) error {
	switch data := event.Data.(type) {
	case *slackapi.ConnectionErrorEvent:
		err := classifySocketError(data.ErrorObj)
		if bub.KindOf(err) == bub.ErrorConfig {
			return err
		}
		r.log.Warn("failed to connect; retrying", "attempt", data.Attempt, "delay", data.Backoff, "error", err)
	case *socketmode.ErrorBadMessage:
		// The library rejects a whole event for one field that it cannot decode, which the channel may not need.
		if err := json.Unmarshal(data.Message, &event.Request); err != nil {
			r.log.Warn("skipping malformed event", "error", err)
		}
	}
	if event.Request == nil || event.Request.EnvelopeID == "" {
		return nil
	}
	return r.handleRequest(ctx, event.Request)
}

// handleRequest adds the message in request to r.pending, or acknowledges request if it has none.
func (r *eventReader) handleRequest(ctx context.Context, request *socketmode.Request) error {
	var payload struct {
		Event messageEvent `json:"event"`
	}
	var a *channel.Arrival
	if err := json.Unmarshal(request.Payload, &payload); err == nil {
		a = r.parseArrival(&payload.Event)
	} else if payload.Event.Type == "message" { // Other events have fields of the same names with other types.
		r.log.Warn("skipping malformed event", "error", err)
	}
	if a == nil {
		r.acknowledgeEnvelope(ctx, request.EnvelopeID)
		return nil
	}
	r.pending, r.envelopeIDs[a] = append(r.pending, a), request.EnvelopeID
	if canChat, _ := r.door.Rights(a); canChat && !a.Message.Ambient && payload.Event.ChannelType != "im" {
		return r.threads.followThread(ctx, a.Message.ChatID)
	}
	return nil
}

// admitPending submits the pending arrivals, and acknowledges those that are no longer pending.
func (r *eventReader) admitPending(ctx context.Context) (err error) {
	submitted := r.pending
	if r.pending, err = r.door.Admit(ctx, submitted); err != nil {
		return err
	}
	for _, a := range submitted {
		if !slices.Contains(r.pending, a) {
			r.acknowledgeEnvelope(ctx, r.envelopeIDs[a])
			delete(r.envelopeIDs, a)
		}
	}
	return nil
}

// acknowledgeEnvelope only logs a failure, because the gateway discards a redelivered message as a duplicate.
func (r *eventReader) acknowledgeEnvelope(ctx context.Context, envelopeID string) {
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	if err := r.socket.AckCtx(ctx, envelopeID, nil); err != nil {
		r.log.Debug("failed to acknowledge event", "error", err)
	}
}
