package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// An apiClient calls Discord's HTTP API.
type apiClient struct {
	*channel.Connector

	// routeLimiter applies the limits in response headers. globalLimiter stays below 50 requests per second.
	routeLimiter, globalLimiter channel.Limiter
}

// An apiError is the body of a Discord error response.
type apiError struct {
	status     int
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after"`
	Global     bool    `json:"global"`
}

func (r *apiError) Error() string {
	return fmt.Sprintf("Discord returned status %d: %s", r.status, cmp.Or(r.Message, http.StatusText(r.status)))
}

// callOnce waits for the rate limiters, sends one request, and decodes the response into result if that is not nil.
func (a *apiClient) callOnce(ctx context.Context, method, path string, body channel.Body, result any) error {
	// Limits are per channel, not per message or page.
	route, _, _ := strings.Cut(method+" "+path, "?")
	route, _, _ = strings.Cut(route, "/messages/")
	if err := cmp.Or(a.routeLimiter.Wait(ctx, route), a.globalLimiter.Wait(ctx, "")); err != nil {
		return err
	}
	response, err := a.Client.Do(ctx, channel.Request{
		Method: method, URL: a.APIBase + path, Body: body, Header: http.Header{"Authorization": {"Bot " + a.Token.Reveal()}},
	})
	if err != nil {
		return err
	}
	if response.Header.Get("X-RateLimit-Remaining") == "0" {
		a.routeLimiter.PauseKey(route, secondsToDuration(parseFloatHeader(response.Header, "X-RateLimit-Reset-After")))
	}
	if response.Status < http.StatusMultipleChoices {
		if result == nil {
			return nil
		}
		return response.Decode(result)
	}

	apiErr := &apiError{status: response.Status}
	_ = response.Decode(apiErr) // Discord's reverse proxy responds in HTML.
	switch response.Status {
	case http.StatusUnauthorized:
		return a.NewTokenError(response.Status)
	case http.StatusTooManyRequests:
		delay := secondsToDuration(cmp.Or(apiErr.RetryAfter, parseFloatHeader(response.Header, "Retry-After"), 1))
		if apiErr.Global {
			a.globalLimiter.PauseKey("", delay)
		} else {
			a.routeLimiter.PauseKey(route, delay)
		}
		return channel.RetryAfter(apiErr, delay)
	default:
		return &bub.Error{Kind: bub.ErrorInvalidInput, Err: apiErr}
	}
}

// callWithRetry calls callOnce and retries temporary errors.
func (a *apiClient) callWithRetry(ctx context.Context, method, path string, body channel.Body, result any) error {
	return channel.Retry(ctx, a.Log, func() error { return a.callOnce(ctx, method, path, body, result) })
}

func parseFloatHeader(header http.Header, name string) float64 {
	n, _ := strconv.ParseFloat(header.Get(name), 64)
	return n
}

func secondsToDuration(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
