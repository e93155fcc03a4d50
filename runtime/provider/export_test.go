package provider

import "net/http"

// SetTransport replaces the HTTP transport, for tests that use a fake clock or run in memory.
func (c *Client) SetTransport(t http.RoundTripper) { c.http.Transport = t }
