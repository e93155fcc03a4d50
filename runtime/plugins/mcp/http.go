package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/bubgen/bubgen/runtime/bub"
)

// maxResponseBytes limits a response, or one event of a stream. The SDK's streamable client has no default limit.
const maxResponseBytes = sdk.DefaultMaxEventSize

// An httpConnection is a connection over HTTP.
type httpConnection struct {
	sdk.Transport
	lifetime
	endpoint  *url.URL
	headers   map[string]string
	userAgent string
	// tokens is nil if headers has an Authorization header.
	tokens       tokenSource
	loginCommand string
	// lastStatus is the status of the last response.
	lastStatus atomic.Int64
}

func newHTTPConnection(name string, s Server, brand bub.Brand, tokens tokenSource) (connection, error) {
	endpoint, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	r := &httpConnection{lifetime: newLifetime(), endpoint: endpoint, headers: s.Headers, userAgent: brand.UserAgent()}
	if !s.hasAuthorizationHeader() {
		r.tokens, r.loginCommand = tokens, brand.Name+" mcp login "+name
	}
	client := &http.Client{Transport: r}
	r.Transport = &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, MaxEventSize: maxResponseBytes}
	if s.resolveTransport() == transportSSE {
		r.Transport = &sdk.SSEClientTransport{Endpoint: s.URL, HTTPClient: client}
	}
	return r, nil
}

// RoundTrip adds the configured headers, and cancels request when the connection is aborted. It rejects a request
// to another origin, which would leak the headers.
func (r *httpConnection) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := r.checkOrigin(request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	stopCancel := context.AfterFunc(r.ctx, cancel)
	release := func() { stopCancel(); cancel() }

	request = request.Clone(ctx)
	request.Header.Set("User-Agent", r.userAgent)
	for name, value := range r.headers {
		request.Header.Set(name, value)
	}
	response, err := r.sendAuthorized(request)
	if err != nil {
		release()
		return nil, err
	}
	r.lastStatus.Store(int64(response.StatusCode))
	if mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); mediaType != "text/event-stream" {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	response.Body = releasingBody{response.Body, release}
	return response, nil
}

// sendAuthorized sends request with the OAuth access token, if there is one. If the server rejects that token, it
// retries once with a renewed one.
func (r *httpConnection) sendAuthorized(request *http.Request) (*http.Response, error) {
	if r.tokens == nil {
		return http.DefaultTransport.RoundTrip(request)
	}
	response, token, err := r.sendWithToken(request)
	if err != nil {
		return nil, err
	}
	isRenewed, err := r.tokens.renewAccessToken(request, response, token)
	if err == nil && !isRenewed && request.Method == http.MethodPost {
		err = r.checkScope(response)
	}
	if err == nil && !isRenewed {
		return response, nil
	}
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	response, _, err = r.sendWithToken(request)
	return response, err
}

// sendWithToken sends a copy of request, and returns the access token that it used.
func (r *httpConnection) sendWithToken(request *http.Request) (response *http.Response, token string, err error) {
	if token, err = r.tokens.getAccessToken(request.Context()); err != nil {
		return nil, "", err
	}
	if request = request.Clone(request.Context()); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if request.GetBody != nil {
		request.Body, _ = request.GetBody() // The SDK's bodies are in memory.
	}
	response, err = http.DefaultTransport.RoundTrip(request)
	return response, token, err
}

// checkScope returns an error if response reports that the access token lacks a scope.
func (r *httpConnection) checkScope(response *http.Response) error {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // A malformed header names no scope.
	for _, challenge := range challenges {
		if challenge.Params["error"] == "insufficient_scope" {
			return fmt.Errorf("server requires the OAuth scope %q; add it to the server's oauth.scopes, and run `%s`", challenge.Params["scope"], r.loginCommand)
		}
	}
	return nil
}

// suggestsSSE reports whether the last response has a status with which an SSE server rejects streamable HTTP.
func (r *httpConnection) suggestsSSE() bool {
	return slices.Contains([]int64{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, r.lastStatus.Load())
}

// checkOrigin returns an error unless target has the endpoint's scheme and host.
func (r *httpConnection) checkOrigin(target *url.URL) error {
	if target.Scheme == r.endpoint.Scheme && target.Host == r.endpoint.Host {
		return nil
	}
	return fmt.Errorf(`server redirected to another origin, %s://%s; if you trust it, set it as the "url"`, target.Scheme, target.Host)
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

func (r *httpConnection) close(failure error) error {
	r.abort()
	if status := r.lastStatus.Load(); status == http.StatusUnauthorized || status == http.StatusForbidden {
		fix := `set a valid token in "headers", as "Authorization": "Bearer ${TOKEN}"`
		if r.tokens != nil {
			fix = "run `" + r.loginCommand + "`, or " + fix
		}
		return fmt.Errorf("server rejected the credentials (HTTP %d); %s", status, fix)
	}
	if urlErr, ok := errors.AsType[*url.Error](failure); ok {
		// The SDK rejects most cross-origin redirects before RoundTrip, with an error that omits the target.
		if target, err := r.endpoint.Parse(urlErr.URL); err == nil {
			return cmp.Or(r.checkOrigin(target), urlErr.Err)
		}
		return urlErr.Err
	}
	return failure
}
