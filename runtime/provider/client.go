package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The limits of a request.
const (
	maxAttempts      = 4
	maxRepairs       = 8
	maxRetryAfter    = time.Minute
	maxDuration      = time.Hour
	maxEventSize     = 8 << 20
	maxResponseSize  = 128 << 20
	maxErrorBodySize = 64 << 10
	maxCalls         = 1024

	defaultStallTimeout = 5 * time.Minute
	// drainTimeout bounds the wait for the end of a finished stream, which lets its connection be reused.
	drainTimeout = time.Second
	// maxIdleConnections lets each of a gateway's concurrent sessions reuse a connection for its next step.
	maxIdleConnections = 1024
	// writeBufferSize fits a request's headers. Each connection retains its buffer, and the body bypasses it.
	writeBufferSize = 1 << 10
)

// A Client owns the HTTP connections of a plugin's models.
type Client struct {
	host         bub.Host
	log          *slog.Logger
	stallTimeout time.Duration
	http         *http.Client
}

// NewClient returns a client whose requests fail when no data arrives for stallTimeout. 0 means five minutes.
func NewClient(host bub.Host, log *slog.Logger, stallTimeout time.Duration) *Client {
	return &Client{host: host, log: log, stallTimeout: cmp.Or(stallTimeout, defaultStallTimeout), http: &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
			MaxIdleConnsPerHost: maxIdleConnections,
			IdleConnTimeout:     90 * time.Second,
			WriteBufferSize:     writeBufferSize,
		},
		// net/http would forward a key in a custom header, such as X-Api-Key, to any host.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if from := via[0].URL; next.URL.Host != from.Host || next.URL.Scheme != from.Scheme || len(via) > 3 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

// Close closes the idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

// streamWithRetry sends body, the encoding of r, and retries after a transient failure unless an event has been
// emitted. It returns the last attempt's answer, and a diagnosis whose err is nil on success.
func (m *model) streamWithRetry(ctx context.Context, r *Request, body []byte, emit func(bub.Event)) (*Answer, diagnosis) {
	var (
		d               diagnosis
		attempt, status int
	)
	answer, err := backoff.Retry(ctx, func() (*Answer, error) {
		attempt++
		answer, start := &Answer{emit: emit, maxTokens: r.MaxTokens}, time.Now()
		var failure *Failure
		status, failure = m.runAttempt(ctx, body, answer)
		m.log.LogAttrs(ctx, slog.LevelDebug, "model request", slog.String("model", m.name), slog.Int("attempt", attempt),
			slog.Int("status", status), slog.Bool("failed", failure != nil), slog.Duration("duration", time.Since(start)))
		if failure == nil {
			return answer, nil
		}
		switch d = m.diagnoseFailure(failure, r); {
		case !d.retry || answer.emitted:
			return answer, backoff.Permanent(failure)
		case failure.retryDelay != nil:
			return answer, backoff.RetryAfter(min(*failure.retryDelay, maxRetryAfter), failure)
		}
		return answer, failure
	}, backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(_ error, delay time.Duration) {
		m.log.Info("retrying model request", "model", m.name, "attempt", attempt, "status", status, "delay", delay, "error", d.err)
	}))
	switch {
	case err == nil:
		return answer, diagnosis{}
	case ctx.Err() != nil:
		return answer, diagnosis{err: context.Cause(ctx)}
	}
	return answer, d
}

// runAttempt sends one request, and decodes its stream into answer. status is 0 if no HTTP response arrived.
func (m *model) runAttempt(ctx context.Context, body []byte, answer *Answer) (status int, failure *Failure) {
	ctx, stop := context.WithTimeoutCause(ctx, maxDuration, errMaxDuration)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stallTimer := time.AfterFunc(m.stallTimeout, func() { cancel(errStalled) })
	defer stallTimer.Stop()

	response, err := m.sendRequest(ctx, body)
	if err != nil {
		return 0, newTransportFailure(cmp.Or(context.Cause(ctx), err), phaseConnect)
	}
	defer response.Body.Close()
	if failure = m.readResponse(ctx, response, stallTimer, answer); failure != nil {
		failure.shouldRetry = response.Header.Get("X-Should-Retry")
	}
	return response.StatusCode, failure
}

// readResponse decodes response into answer. Only an event with data resets stallTimer, so that keep-alive comments
// do not count as progress.
func (m *model) readResponse(ctx context.Context, response *http.Response, stallTimer *time.Timer, answer *Answer) *Failure {
	in := bufio.NewReaderSize(http.MaxBytesReader(nil, response.Body, maxResponseSize), 1) // The buffer is only for Peek.
	if first, _ := in.Peek(1); response.StatusCode != http.StatusOK || bytes.ContainsAny(first, "{[<") {
		text, _ := io.ReadAll(io.LimitReader(in, maxErrorBodySize)) // If reading fails, the status alone describes the failure.
		return newResponseFailure(response, text)
	}

	decode := m.protocol.Decoder(answer)
	for data, err := range readEvents(in) {
		if err != nil {
			if answer.Finished {
				break
			}
			return newTransportFailure(cmp.Or(context.Cause(ctx), err), phaseStream)
		}
		stallTimer.Stop() // A slow consumer of the events is not a stalled provider.
		err = decode(data)
		stallTimer.Reset(m.stallTimeout)
		switch {
		case len(answer.calls) > maxCalls:
			return &Failure{Message: fmt.Sprintf("response has more than %d tool calls", maxCalls), phase: phaseDecode}
		case err == io.EOF: //nolint:errorlint // Decoders return io.EOF unwrapped.
			stallTimer.Reset(drainTimeout)
			io.CopyN(io.Discard, response.Body, maxErrorBodySize) //nolint:errcheck // A failure only prevents connection reuse.
			return answer.checkFinished()
		case err != nil:
			if failure, ok := errors.AsType[*Failure](err); ok {
				return failure
			}
			return &Failure{Message: "malformed stream event: " + err.Error(), phase: phaseDecode}
		}
	}
	return answer.checkFinished()
}

func (m *model) sendRequest(ctx context.Context, body []byte) (*http.Response, error) {
	e := m.endpoint
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.Base.JoinPath(m.protocol.Name()).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "text/event-stream")
	request.Header.Set("User-Agent", m.host.Brand().UserAgent())
	if e.KeyHeader != "" {
		request.Header.Set(e.KeyHeader, e.Key.Reveal())
	} else if e.Key.IsSet() {
		request.Header.Set("Authorization", "Bearer "+e.Key.Reveal())
	}
	maps.Copy(request.Header, e.Header)
	return m.http.Do(request)
}
