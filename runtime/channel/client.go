package channel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A Client sends HTTP requests to one service, with a timeout and a response size limit. Its errors never include
// a URL, which may contain a token.
type Client struct {
	// Service is the service's name in error messages.
	Service   string
	UserAgent string
	// Proxy is a URL that passes [CheckURL]. If it is unset, HTTP_PROXY, HTTPS_PROXY and NO_PROXY apply.
	Proxy bub.Secret

	once sync.Once
	http *http.Client
}

// A Request holds the parameters of [Client.Do].
type Request struct {
	// Method defaults to GET without a body, and to POST with one.
	Method string
	URL    string
	Header http.Header
	Body   Body
	// Timeout covers the request and the reading of its response. The default is 30 seconds.
	Timeout time.Duration
	// Limit is the maximum size of the response body in bytes. The default is 16 MiB.
	Limit int
}

// A Response is an HTTP response whose body has been read completely.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Decode unmarshals the JSON body into v.
func (r *Response) Decode(v any) error {
	if err := json.Unmarshal(r.Body, v); err != nil {
		return fmt.Errorf("decoding JSON response with status %d: %w", r.Status, err)
	}
	return nil
}

// HTTP returns the underlying client, for long-lived connections such as WebSockets.
func (c *Client) HTTP() *http.Client {
	c.once.Do(func() {
		transport := &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 8,
			IdleConnTimeout:     90 * time.Second,
			// Without pings, every retry would reuse a half-open connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		}
		if c.Proxy.IsSet() {
			transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(c.Proxy.Reveal()) }
		}
		c.http = &http.Client{Transport: transport}
	})
	return c.http
}

// Close closes the idle connections.
func (c *Client) Close() error {
	c.HTTP().CloseIdleConnections()
	return nil
}

// Do sends r without retrying. It returns a [bub.ErrorTemporary] for a network error, a timeout, or a status of
// 500 or above. The caller must check any other status.
func (c *Client) Do(ctx context.Context, r Request) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, 30*time.Second))
	defer cancel()
	if r.Method == "" && r.Body.Type != "" {
		r.Method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body.Data))
	if err != nil {
		return nil, fmt.Errorf("creating request to %s: %w", c.Service, stripURL(err))
	}
	request.Header.Set("User-Agent", c.UserAgent)
	if r.Body.Type != "" {
		request.Header.Set("Content-Type", r.Body.Type)
	}
	maps.Copy(request.Header, r.Header)

	response, err := c.HTTP().Do(request)
	if err != nil {
		return nil, bub.Errorf(bub.ErrorTemporary, "sending request to %s: %w", c.Service, stripURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return nil, bub.Errorf(bub.ErrorTemporary, "%s returned status %d", c.Service, response.StatusCode)
	}
	limit := cmp.Or(r.Limit, 16<<20)
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, int64(limit)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, fmt.Errorf("%s response exceeds the limit of %d bytes", c.Service, limit)
	}
	if err != nil {
		return nil, bub.Errorf(bub.ErrorTemporary, "reading %s response: %w", c.Service, err)
	}
	return &Response{response.StatusCode, response.Header, body}, nil
}

// Download returns the body at url. It fails if the body exceeds [MaxMedia] bytes.
func (c *Client) Download(ctx context.Context, url string) ([]byte, error) {
	response, err := c.Do(ctx, Request{URL: url, Limit: MaxMedia})
	if err != nil {
		return nil, err
	}
	if response.Status != http.StatusOK {
		return nil, fmt.Errorf("%s returned status %d", c.Service, response.Status)
	}
	return response.Body, nil
}

func stripURL(err error) error {
	for {
		urlErr, ok := errors.AsType[*url.Error](err)
		if !ok {
			return err
		}
		err = urlErr.Err
	}
}

// CheckURL returns a [bub.ErrorConfig] that names setting unless value is empty or an absolute URL. The error does
// not include value.
func CheckURL(setting, value string) error {
	if u, err := url.Parse(value); value != "" && (err != nil || u.Scheme == "" || u.Host == "") {
		return bub.Errorf(bub.ErrorConfig, "invalid %s: expected a URL of the form SCHEME://HOST[:PORT]", setting)
	}
	return nil
}
