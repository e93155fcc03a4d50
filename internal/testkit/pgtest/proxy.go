package pgtest

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy relays connections from a loopback port to a [Server]. It counts round trips, and can drop a reply or
// simulate a network partition.
type Proxy struct {
	url, socket string

	roundTrips    atomic.Int64
	dropNextReply atomic.Bool
	pauseMu       sync.RWMutex // held while the proxy is paused
}

// Proxy starts a proxy, which is stopped when t ends.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{url: s.buildURL(listener.Addr().String(), url.Values{}), socket: filepath.Join(s.dir, ".s.PGSQL."+port)}
	// Not t.Context, which ends before the cleanups that close the clients.
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { p.relayConnection(ctx, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		wg.Wait()
	})
	return p
}

// URL returns the connection URL of the server's database through the proxy.
func (p *Proxy) URL() string { return p.url }

// RoundTrips returns the number of ReadyForQuery messages so far: one per query, ping, prepare and new connection.
func (p *Proxy) RoundTrips() int64 { return p.roundTrips.Load() }

// LoseReply drops the next complete reply and closes its connection, so that the client cannot know whether the
// call took effect.
func (p *Proxy) LoseReply() { p.dropNextReply.Store(true) }

// Pause blocks traffic in both directions until resume is called, like a network partition.
func (p *Proxy) Pause() (resume func()) {
	p.pauseMu.Lock()
	return sync.OnceFunc(p.pauseMu.Unlock)
}

func (p *Proxy) relayConnection(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := net.Dial("unix", p.socket)
	if err != nil {
		return
	}
	closeBoth := func() { _, _ = client.Close(), server.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	go func() {
		defer closeBoth()
		_, _ = io.Copy(pausableWriter{p, server}, client)
	}()
	p.relayReplies(pausableWriter{p, client}, bufio.NewReader(server))
}

// relayReplies forwards the server's messages to client, until either side closes or LoseReply drops a reply.
func (p *Proxy) relayReplies(client io.Writer, server io.Reader) {
	const authentication, readyForQuery = 'R', 'Z'
	var reply []byte
	for {
		var header [5]byte // The message type, and a length that includes itself.
		if _, err := io.ReadFull(server, header[:]); err != nil {
			_, _ = client.Write(reply) // The partial reply may contain the server's error.
			return
		}
		body := make([]byte, binary.BigEndian.Uint32(header[1:])-4)
		if _, err := io.ReadFull(server, body); err != nil {
			return
		}
		reply = append(append(reply, header[:]...), body...)
		switch header[0] {
		case readyForQuery:
			if p.roundTrips.Add(1); p.dropNextReply.Swap(false) {
				return
			}
		case authentication:
		default:
			continue
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
		reply = reply[:0]
	}
}

// A pausableWriter blocks while its proxy is paused.
type pausableWriter struct {
	proxy       *Proxy
	destination io.Writer
}

func (w pausableWriter) Write(data []byte) (int, error) {
	w.proxy.pauseMu.RLock()
	defer w.proxy.pauseMu.RUnlock()
	return w.destination.Write(data)
}
