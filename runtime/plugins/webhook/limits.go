package webhook

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// maxDecodingBytes bounds the total size of the request bodies that are being read and decoded, before the
	// kernel accounts for their messages. A body of at most smallBodyBytes is exempt.
	maxDecodingBytes = 4 * maxBodyBytes
	smallBodyBytes   = 16 << 10
	// maxHistoryBytes bounds the total size of the running Chat Completions requests, because the kernel accounts
	// only for the last message of each.
	maxHistoryBytes = 16 * maxBodyBytes

	// reservedDescriptorCount is the part of the descriptor limit for standard streams, stores and other channels.
	reservedDescriptorCount = 64
)

// A limiter bounds the file descriptors and the memory that requests use before the kernel admits them.
//
// Connections may use half of the descriptor limit; the kernel limits turns to the other half. Of the connections,
// at most half run a turn and about a quarter are idle, so that some always remain for rejections and probes.
type limiter struct {
	maxConnectionCount            int64
	connectionCount, requestCount atomic.Int64
	// rejectedCount is the number of requests that got [bub.ErrBusy] from the limiter.
	rejectedCount atomic.Int64
	decodingBytes *semaphore.Weighted
	historyBytes  *semaphore.Weighted
}

func newLimiter(descriptorLimit int) *limiter {
	return &limiter{
		maxConnectionCount: int64(max(descriptorLimit/2-reservedDescriptorCount, 8)),
		decodingBytes:      semaphore.NewWeighted(maxDecodingBytes),
		historyBytes:       semaphore.NewWeighted(maxHistoryBytes),
	}
}

// trackConnection is the server's ConnState callback.
func (l *limiter) trackConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		l.connectionCount.Add(1)
	case http.StateClosed, http.StateHijacked:
		l.connectionCount.Add(-1)
	}
}

// limitKeepAlive closes each connection after its response while many are open.
func (l *limiter) limitKeepAlive(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.connectionCount.Load() > l.maxConnectionCount/4 {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

// reserveRequest counts a request that runs a turn, until release is called. It returns [bub.ErrBusy] at the limit.
func (l *limiter) reserveRequest() (release func(), err error) {
	release = func() { l.requestCount.Add(-1) }
	if l.requestCount.Add(1) > l.maxConnectionCount/2 {
		release()
		l.rejectedCount.Add(1)
		return nil, bub.ErrBusy
	}
	return release, nil
}

// reserveBody waits until r's body may be read. It returns [bub.ErrBusy] if that takes half of bodyTimeout. r's
// ContentLength is at most maxBodyBytes.
func (l *limiter) reserveBody(r *http.Request) (release func(), err error) {
	size := r.ContentLength
	if size < 0 {
		size = maxBodyBytes
	} else if size <= smallBodyBytes {
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), bodyTimeout/2)
	defer cancel()
	if l.decodingBytes.Acquire(ctx, size) != nil {
		l.rejectedCount.Add(1)
		return nil, bub.ErrBusy
	}
	return func() { l.decodingBytes.Release(size) }, nil
}

// reserveHistory counts size bytes of a caller's messages, until release is called. It returns [bub.ErrBusy] at the
// limit.
func (l *limiter) reserveHistory(size int) (release func(), err error) {
	if !l.historyBytes.TryAcquire(int64(size)) {
		l.rejectedCount.Add(1)
		return nil, bub.ErrBusy
	}
	return func() { l.historyBytes.Release(int64(size)) }, nil
}
