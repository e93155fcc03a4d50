package discord

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"time"

	"github.com/coder/websocket"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	// intents subscribes to guild messages and direct messages, including their content.
	intents = 1<<0 | 1<<9 | 1<<12 | 1<<15
	// maxPending limits both the buffered events and the messages pending for busy chats.
	maxPending = 256
)

// A session is the state needed to resume a Discord gateway session. Discord replays every event after Seq, so Seq
// never advances past a message that the agent has not stored.
type session struct {
	ID      string `json:"id"`
	URL     string `json:"url"`
	Seq     int64  `json:"seq"`
	BotUser user   `json:"me"`

	// Like Seq, the checkpoint never advances past a message that is not stored.
	checkpoint
	// Chats lists the chats in which operators wrote, most recent first. It persists across sessions.
	Chats []string `json:"chats,omitempty"`
	// NeedsBackfill is true while messages from before this session may not be stored yet.
	NeedsBackfill bool `json:"behind,omitempty"`
}

// Run maintains a connection to Discord's gateway, resuming the session that this or another process saved.
func (b *bot) Run(ctx context.Context) error {
	if err := b.Configured(); err != nil {
		return err
	}
	var gateway struct {
		URL string `json:"url"`
	}
	if err := b.api.callWithRetry(ctx, http.MethodGet, "/gateway/bot", channel.Body{}, &gateway); err != nil {
		return err
	}
	cursor := channel.Cursor[session]{Host: b.Host, Key: record.Key{Bucket: "discord.sessions", ID: b.getCursorID()}}
	reconnectLimiter := channel.Limiter{Interval: 5 * time.Second, Burst: 3}
	for {
		if err := reconnectLimiter.Wait(ctx, ""); err != nil {
			return err
		}
		r := eventReader{bot: b, cursor: cursor, channelCache: map[string]channelInfo{}}
		disconnectErr, err := r.runConnection(ctx, gateway.URL)
		if err != nil || ctx.Err() != nil {
			return err
		}
		switch code := websocket.CloseStatus(disconnectErr); {
		case code == 4004:
			return b.NewTokenError(int(code))
		case code == 4014:
			return bub.Errorf(bub.ErrorConfig, "Discord rejected the gateway intents (close code 4014): enable Message Content Intent on the bot's page in the Discord developer portal")
		case code >= 4010 && code <= 4013:
			return bub.Errorf(bub.ErrorConfig, "Discord rejected the gateway connection: %w", disconnectErr)
		case code == 4003, code == 4007, code == 4009, errors.Is(disconnectErr, errInvalidSession):
			b.Log.Warn("gateway session invalidated; backfilling tracked channels only", "error", disconnectErr)
			if err := cursor.Save(ctx, session{checkpoint: r.session.checkpoint, Chats: r.session.Chats}); err != nil {
				return err
			}
		default:
			b.Log.Info("reconnecting", "reason", disconnectErr)
		}
	}
}

// An eventReader converts the events of one connection to messages.
type eventReader struct {
	*bot
	cursor  channel.Cursor[session]
	session session
	// pending holds the arrivals that are not admitted yet. Position is the event's Seq, or 0 for a backfilled
	// message.
	pending []*channel.Arrival
	// channelCache holds the fetched channels and threads, by ID.
	channelCache map[string]channelInfo
	// botIDByRole maps each fetched role's ID to the bot that it is managed for, or to "".
	botIDByRole map[string]string
}

// runConnection opens a connection and reads it until it closes. disconnectErr is the reason for the
// disconnection; err is a local error or a failure to connect.
func (r *eventReader) runConnection(ctx context.Context, gatewayURL string) (disconnectErr, err error) {
	if r.session, err = r.cursor.Load(ctx); err != nil {
		return nil, err
	}
	s, err := r.openSocket(ctx, gatewayURL)
	if err != nil {
		return nil, err
	}
	defer s.conn.CloseNow() //nolint:errcheck // The connection has already failed or is no longer needed.

	listenCtx, stop := context.WithCancel(ctx)
	defer stop()
	events := make(chan frame, maxPending)
	var listenErr error
	go func() {
		listenErr = s.listenForEvents(listenCtx, events)
		close(events)
	}()
	err = r.consumeEvents(ctx, events)
	stop()
	for range events { // Wait for the listener to exit.
	}
	return listenErr, err
}

// openSocket connects and resumes the saved session, or starts a new one if there is none.
func (r *eventReader) openSocket(ctx context.Context, gatewayURL string) (*socket, error) {
	op, data := opResume, handshake{Token: r.Token.Reveal(), SessionID: r.session.ID, Seq: &r.session.Seq}
	if r.session.ID == "" {
		if err := r.identifyLimiter.Wait(ctx, ""); err != nil {
			return nil, err
		}
		properties := map[string]string{"os": runtime.GOOS, "browser": r.Host.Brand().Name, "device": r.Host.Brand().Name}
		op, data = opIdentify, handshake{Token: data.Token, Intents: intents, Properties: properties}
	}
	s, err := r.api.dialGateway(ctx, cmp.Or(r.session.URL, gatewayURL))
	if err != nil && r.session.URL != "" {
		s, err = r.api.dialGateway(ctx, gatewayURL) // The session's resume server may no longer exist.
	}
	if err != nil {
		return nil, err
	}
	s.seq.Store(r.session.Seq)
	s.sendFrame(ctx, op, data)
	return s, nil
}

// consumeEvents handles events until the channel is closed and no arrival is pending.
func (r *eventReader) consumeEvents(ctx context.Context, events <-chan frame) (err error) {
	for events != nil || len(r.pending) > 0 {
		if r.session.NeedsBackfill { // Backfill before reading events, to preserve the message order in each chat.
			if err := r.backfillMessages(ctx); err != nil {
				return err
			}
		}
		nextEvents := events
		if len(r.pending) >= maxPending {
			nextEvents = nil
		}
		var retry <-chan time.Time
		if len(r.pending) > 0 {
			retry = time.After(channel.BusyRetryInterval)
		}
		select {
		case f, ok := <-nextEvents:
			if !ok {
				events = nil
			} else if err := r.handleEvent(ctx, f); err != nil {
				return err
			}
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if r.pending, err = r.door.Admit(ctx, r.pending); err != nil {
			return err
		}
		if err := r.cursor.Save(ctx, r.getResumeState()); err != nil {
			return err
		}
	}
	return nil
}

// getResumeState returns the session, rewound to before the earliest pending message.
func (r *eventReader) getResumeState() session {
	s := r.session
	for _, a := range r.pending {
		s.markUnprocessed(parseSnowflake(a.Message.ID))
		if a.Position == 0 {
			s.NeedsBackfill = true
		} else {
			s.Seq = min(s.Seq, a.Position-1)
		}
	}
	return s
}

func (r *eventReader) handleEvent(ctx context.Context, f frame) error {
	r.session.Seq = f.Seq
	switch f.Event {
	case "READY":
		var ready struct {
			ID   string `json:"session_id"`
			URL  string `json:"resume_gateway_url"`
			User user   `json:"user"`
		}
		if err := json.Unmarshal(f.Data, &ready); err != nil {
			return fmt.Errorf("decoding Discord READY event: %w", err)
		}
		r.session.ID, r.session.URL, r.session.BotUser = ready.ID, ready.URL, ready.User
		r.session.NeedsBackfill = r.session.Since != 0
		r.session.Since = cmp.Or(r.session.Since, snowflakeAt(time.Now()))
		r.Log.Info("connected", "bot", ready.User.Username)
	case "RESUMED":
		r.Log.Info("resumed", "bot", r.session.BotUser.Username)
	case "CHANNEL_UPDATE", "THREAD_UPDATE":
		clear(r.channelCache)
	case "MESSAGE_CREATE":
		var m message
		if err := json.Unmarshal(f.Data, &m); err != nil {
			r.Log.Warn("failed to decode message event", "error", err)
			return nil
		}
		r.session.advanceToEvent(parseSnowflake(m.ID))
		a, err := r.parseArrival(ctx, &m)
		if a != nil {
			r.trackOperatorChat(a)
			a.Position = f.Seq
			r.pending = append(r.pending, a)
		}
		return err
	}
	return nil
}

// getCursorID returns a hash of the token, so that each token has its own saved session.
func (b *bot) getCursorID() string {
	sum := sha256.Sum256([]byte(b.Token.Reveal()))
	return hex.EncodeToString(sum[:8])
}
