package websearch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/settings"
)

// newTestPlugin returns a plugin that uses providerName, with handler as every provider's server.
func newTestPlugin(t *testing.T, providerName string, handler http.HandlerFunc) *Plugin {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	var cfg Config
	if err := settings.Defaults(&cfg); err != nil {
		t.Fatal(err)
	}
	cfg.Provider, cfg.SearxngDefaultLanguage = providerName, "nb"
	cfg.OllamaAPIBase, cfg.SearxngBaseURL, cfg.JinaSearchBase = server.URL+"/api/", server.URL, server.URL
	cfg.OllamaAPIKey, cfg.JinaAPIKey, cfg.SearxngAuthValue = bub.NewSecret("ollama-key\n"), bub.NewSecret("jina-key"), bub.NewSecret("Basic abc")
	p := New(cfg, bubtest.NewHost(t))
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestProviderSelection(t *testing.T) {
	key := bub.NewSecret("key")
	for i, c := range []struct {
		cfg      Config
		expected string
	}{
		{Config{}, ""},
		{Config{Provider: "jina", OllamaAPIKey: key}, ""},
		{Config{JinaAPIKey: key}, "jina"},
		{Config{JinaAPIKey: key, SearxngBaseURL: "http://search.test"}, "searxng"},
		{Config{JinaAPIKey: key, SearxngBaseURL: "http://search.test", OllamaAPIKey: key}, "ollama"},
		{Config{Provider: "jina", JinaAPIKey: key, OllamaAPIKey: key}, "jina"},
	} {
		got := ""
		if p := New(c.cfg, bubtest.NewHost(t)); p.IsConfigured() {
			got = p.provider.name
		}
		if got != c.expected {
			t.Errorf("case %d: got provider %q, expected %q", i, got, c.expected)
		}
	}
}

func TestSearchRequestAndResult(t *testing.T) {
	for _, c := range []struct {
		provider                                string
		in                                      SearchArgs
		expectedRequest, response, expectedText string
	}{
		{
			"ollama", SearchArgs{Query: ` "a" & b `, MaxResults: 2},
			`POST /api/web_search Bearer ollama-key {"query":"\"a\" \u0026 b","max_results":2}`,
			`{"results": [{"title": "A", "url": "https://a.test", "content": "` + strings.Repeat("é", 1001) + `"}, {"url": "https://b.test"}]}`,
			"1. A\n   https://a.test\n   " + strings.Repeat("é", 1000) + "…\n2. (untitled)\n   https://b.test",
		},
		{
			"jina", SearchArgs{Query: "a&b=c", MaxResults: 1, TimeRange: "day"},
			"GET /?q=a%26b%3Dc Bearer jina-key no-content",
			`{"code": 200, "data": [{"title": "A", "url": "https://a.test", "description": "one\n2. two"}, {"title": "B"}]}`,
			"1. A\n   https://a.test\n   one 2. two\nThe results are not filtered: jina supports only query and max_results.",
		},
		{
			"searxng", SearchArgs{Query: "a", MaxResults: 5, Categories: []string{"it", "news"}, Engines: []string{"bing"}, Language: "en", TimeRange: "day", SafeSearch: new(0)},
			"GET /search?categories=it%2Cnews&engines=bing&format=json&language=en&q=a&safesearch=0&time_range=day Basic abc ",
			`{"answers": ["41", {"answer": "42"}], "infoboxes": [{"infobox": "Oslo", "content": "A city", "url": null}], "suggestions": ["b", "c"],
			  "results": [{"title": "A", "url": "https://a.test", "publishedDate": null}]}`,
			"Answer: 41\nAnswer: 42\nOslo: A city\n1. A\n   https://a.test\nRelated queries: b; c",
		},
		{
			"searxng", SearchArgs{Query: "a", MaxResults: 5},
			"GET /search?format=json&language=nb&q=a&safesearch=1 Basic abc ",
			`{"results": [], "unresponsive_engines": [["bing", "timeout"]]}`,
			"No results.\nFailed engine: bing: timeout",
		},
	} {
		p := newTestPlugin(t, c.provider, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			got := fmt.Sprintf("%s %s %s %s%s", r.Method, r.URL, r.Header.Get("Authorization"), r.Header.Get("X-Respond-With"), body)
			if got != c.expectedRequest {
				t.Errorf("got request %q, expected %q", got, c.expectedRequest)
			}
			fmt.Fprint(w, c.response)
		})
		if got, err := p.Search(t.Context(), c.in); err != nil || got != c.expectedText {
			t.Errorf("%s: got %q and error %v, expected %q", c.provider, got, err, c.expectedText)
		}
	}
}

func TestSearchErrorNamesCause(t *testing.T) {
	for _, c := range []struct {
		query          string
		status         int
		body, expected string
	}{
		{" ", 200, "{}", "query must not be blank"},
		{"a", 403, "", "add json to search.formats"},
		{"a", 429, "too many", "status 429: too many"},
		{"a", 503, "", "status 503"},
		{"a", 302, "", "redirects are not followed"},
		{"a", 200, "<html>", "invalid response from searxng"},
		{"a", 200, strings.Repeat(" ", maxResponseBytes+1), "exceeds the limit"},
	} {
		p := newTestPlugin(t, "searxng", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/other")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		if _, err := p.Search(t.Context(), SearchArgs{Query: c.query, MaxResults: 5}); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("got error %v, expected %q", err, c.expected)
		}
	}
}
