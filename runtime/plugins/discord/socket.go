package discord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"
)

// The opcodes of Discord's gateway.
const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

const (
	helloTimeout = 30 * time.Second
	// maxFrameBytes is large enough for the GUILD_CREATE event of a large guild.
	maxFrameBytes = 32 << 20
)

var (
	errReconnect      = errors.New("gateway requested a reconnect")
	errInvalidSession = errors.New("gateway invalidated the session")
)

// A payload is one gateway message, in either direction.
type payload[Data any] struct {
	Op    int    `json:"op"`
	Data  Data   `json:"d"`
	Seq   int64  `json:"s,omitempty"`
	Event string `json:"t,omitempty"`
}

// A frame is a received payload whose data is not decoded yet.
type frame = payload[json.RawMessage]

// A handshake is the data of an Identify payload (Intents, Properties) or a Resume payload (SessionID, Seq).
type handshake struct {
	Token      string            `json:"token"`
	Intents    int               `json:"intents,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	SessionID  string            `json:"session_id,omitempty"`
	Seq        *int64            `json:"seq,omitempty"`
}

// A socket is one gateway connection. It is never closed with a close handshake, which would invalidate the
// session that the next connection resumes.
type socket struct {
	conn              *websocket.Conn
	heartbeatInterval time.Duration
	seq               atomic.Int64
	awaitingAck       atomic.Bool // The last heartbeat is not acknowledged yet.
}

// dialGateway connects to gatewayURL and reads the Hello frame.
func (a *apiClient) dialGateway(ctx context.Context, gatewayURL string) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	//nolint:bodyclose // The library closes it.
	conn, _, err := websocket.Dial(ctx, strings.TrimSuffix(gatewayURL, "/")+"/?v=10&encoding=json", &websocket.DialOptions{
		HTTPClient: a.Client.HTTP(), HTTPHeader: http.Header{"User-Agent": {a.Client.UserAgent}},
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to Discord gateway: %w", err)
	}
	conn.SetReadLimit(maxFrameBytes)
	var hello payload[struct {
		Milliseconds float64 `json:"heartbeat_interval"`
	}]
	if err = wsjson.Read(ctx, conn, &hello); err == nil && (hello.Op != opHello || hello.Data.Milliseconds < 1) {
		err = fmt.Errorf("invalid first frame with opcode %d", hello.Op)
	}
	if err != nil {
		_ = conn.CloseNow()
		return nil, fmt.Errorf("reading Hello frame from Discord gateway: %w", err)
	}
	return &socket{conn: conn, heartbeatInterval: secondsToDuration(hello.Data.Milliseconds / 1000)}, nil
}

// sendFrame ignores a write error, because the next read also fails and reports the close code.
func (s *socket) sendFrame[Data any](ctx context.Context, op int, data Data) {
	_ = wsjson.Write(ctx, s.conn, payload[Data]{Op: op, Data: data})
}

// listenForEvents sends heartbeats and forwards dispatch frames to events, until the connection fails or ctx is
// done.
func (s *socket) listenForEvents(ctx context.Context, events chan<- frame) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.readFrames(ctx, events) })
	group.Go(func() error { return s.runHeartbeatLoop(ctx, events) })
	return group.Wait()
}

func (s *socket) readFrames(ctx context.Context, events chan<- frame) error {
	for {
		var f frame
		if err := wsjson.Read(ctx, s.conn, &f); err != nil {
			return err
		}
		switch f.Op {
		case opDispatch:
			s.seq.Store(f.Seq)
			select {
			case events <- f:
			case <-ctx.Done():
				return ctx.Err()
			}
		case opHeartbeat:
			s.sendHeartbeat(ctx)
		case opHeartbeatAck:
			s.awaitingAck.Store(false)
		case opReconnect:
			return errReconnect
		case opInvalidSession:
			if string(f.Data) == "true" {
				return errReconnect
			}
			return errInvalidSession
		}
	}
}

func (s *socket) runHeartbeatLoop(ctx context.Context, events chan<- frame) error {
	for timer := time.NewTimer(rand.N(s.heartbeatInterval)); ; timer.Reset(s.heartbeatInterval) {
		select {
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		// No frames are read while events is full, so an acknowledgement may be unread.
		if s.awaitingAck.Swap(true) && len(events) < cap(events) {
			return errors.New("gateway did not acknowledge the last heartbeat")
		}
		s.sendHeartbeat(ctx)
	}
}

func (s *socket) sendHeartbeat(ctx context.Context) {
	var seq *int64
	if n := s.seq.Load(); n > 0 {
		seq = &n
	}
	s.sendFrame(ctx, opHeartbeat, seq)
}
