package web_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/web"
)

func startServer(t *testing.T, handler http.HandlerFunc) (url, hostPort string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL, server.Listener.Addr().String()
}

func callFetch(t *testing.T, in web.FetchArgs, allow ...string) string {
	p := web.New(web.Config{Allow: allow}, bubtest.NewHost(t))
	defer p.Close()
	if in.Timeout == 0 {
		in.Timeout = 120
	}
	text, err := p.Fetch(t.Context(), in)
	return (&bub.ToolResult{Text: text, Err: err}).String()
}

func assertContains(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %.300q, expected %q", got, part)
	}
}

func TestPrivateAddressesAreNeverDialled(t *testing.T) {
	var hits atomic.Int32
	private, privateHost := startServer(t, func(http.ResponseWriter, *http.Request) { hits.Add(1) })
	allowed, allowedHost := startServer(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, private, http.StatusFound) })
	for _, url := range []string{private, strings.Replace(private, "127.0.0.1", "localhost", 1), strings.Replace(private, "127.0.0.1", "[::ffff:127.0.0.1]", 1), allowed} {
		assertContains(t, callFetch(t, web.FetchArgs{URL: url}, allowedHost), "is not a public address; an operator can add it to the setting web.allow")
	}
	if hits.Load() != 0 {
		t.Errorf("the private server had %d requests", hits.Load())
	}
	for _, entry := range []string{privateHost, "127.0.0.1", "127.0.0.0/8"} {
		assertContains(t, callFetch(t, web.FetchArgs{URL: private}, entry), "(the page has no text)")
	}
	assertContains(t, callFetch(t, web.FetchArgs{URL: "ftp://" + privateHost}), "starts with http://")
	assertContains(t, fmt.Sprint(web.Config{Allow: []string{"http://wiki/"}}.Validate()), `invalid web.allow entry "http://wiki/"`)
}

func TestBodies(t *testing.T) {
	asciiPrefix := "<p>" + strings.Repeat("a ", 600)
	for name, c := range map[string]struct{ contentType, body, expected string }{
		"page":            {"text/html", `<script>x("<b>")</script><h1>A &amp; <span>B</span></h1><p><a href="../next?a=1">on</a><img alt=pic src="data:image/png;base64,AAAA"></p><pre><code>a &lt; b_c</code></pre>`, "# A & B\n\n[on](URL/next?a=1)\n\n```\na < b_c\n```"},
		"table":           {"text/html", "<table>\n<tr>\n<th>x<th>y<tr><td>1<td><p>2</table>", "| x | y |\n|---|---|\n| 1 | 2 |"},
		"base":            {"text/html", `<base href="/docs/"><a href="b">b</a>`, "[b](URL/docs/b)"},
		"JSON":            {"application/json", `{"a": "<b>"}`, `{"a": "<b>"}`},
		"GBK in header":   {"text/plain; charset=gbk", "\xd6\xd0\xce\xc4", "中文"},
		"GBK in page":     {"text/html", "<meta charset=gb2312>\xd6\xd0\xce\xc4", "中文"},
		"late UTF-8":      {"text/html", asciiPrefix + "中文", asciiPrefix[3:] + "中文"},
		"byte-order mark": {"text/markdown", "\uFEFF# T", "# T"},
		"image":           {"image/png", "\x89PNG\r\n\x1a\n", "error: the response is image/png (8 bytes), and only text can be fetched"},
	} {
		url, host := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		})
		if got := callFetch(t, web.FetchArgs{URL: url + "/a/page"}, host); got != strings.ReplaceAll(c.expected, "URL", url) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestHeadersAreDroppedOnCrossHostRedirect(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s key=%s;", r.UserAgent(), r.Header.Get("X-Key"))
	}
	second, _ := startServer(t, echo)
	first, _ := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		echo(w, r)
	})
	headers := map[string]any{"X-Key": 12345678.0}
	assertContains(t, callFetch(t, web.FetchArgs{URL: first + "?to=/here", Headers: headers}, "127.0.0.1"), "acme key=12345678;")
	assertContains(t, callFetch(t, web.FetchArgs{URL: first + "?to=" + second, Headers: headers}, "127.0.0.1"), "acme key=;")
}

func TestFailures(t *testing.T) {
	url, host := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/endless":
			w.Header().Set("Content-Encoding", "gzip")
			for zipped := gzip.NewWriter(w); r.Context().Err() == nil; _ = zipped.Flush() {
				_, _ = zipped.Write(make([]byte, 1<<20))
			}
		case "/stalled":
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			http.Error(w, "no such issue", http.StatusNotFound)
		}
	})
	assertContains(t, callFetch(t, web.FetchArgs{URL: url}, host), "returned HTTP 404 Not Found\nno such issue")
	assertContains(t, callFetch(t, web.FetchArgs{URL: url + "/loop"}, host), "redirects more than 10 times")
	assertContains(t, callFetch(t, web.FetchArgs{URL: url + "/endless"}, host), "larger than 5 MiB")
	assertContains(t, callFetch(t, web.FetchArgs{URL: url + "/stalled", Timeout: 1}, host), "timed out after 1 s")
}
