package websearch

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// A provider is a search service.
type provider struct {
	name         string
	isConfigured bool
	// supportsFilters is true if newRequest uses the arguments other than query and max_results.
	supportsFilters bool
	// accessHint is the fix for a response with status 401 or 403.
	accessHint string
	newRequest func(SearchArgs) channel.Request
}

func (c Config) newOllamaRequest(in SearchArgs) channel.Request {
	return channel.Request{
		URL: joinURL(c.OllamaAPIBase, "web_search"), Header: newBearerHeader(c.OllamaAPIKey),
		Body: channel.JSON(struct {
			Query      string `json:"query"`
			MaxResults int    `json:"max_results"`
		}{in.Query, in.MaxResults}),
	}
}

func (c Config) newJinaRequest(in SearchArgs) channel.Request {
	header := newBearerHeader(c.JinaAPIKey)
	header.Set("X-Respond-With", "no-content") // Otherwise Jina fetches every result's page.
	return channel.Request{
		URL: joinURL(c.JinaSearchBase, "?q="+url.QueryEscape(in.Query)), Header: header,
		Timeout: time.Duration(c.JinaTimeoutSeconds) * time.Second,
	}
}

func (c Config) newSearxngRequest(in SearchArgs) channel.Request {
	safeSearch := cmp.Or(in.SafeSearch, &c.SearxngDefaultSafeSearch)
	query := url.Values{"q": {in.Query}, "format": {"json"}, "safesearch": {strconv.Itoa(*safeSearch)}}
	for key, value := range map[string]string{
		"language": cmp.Or(in.Language, c.SearxngDefaultLanguage), "time_range": in.TimeRange,
		"categories": strings.Join(in.Categories, ","), "engines": strings.Join(in.Engines, ","),
	} {
		if value != "" {
			query.Set(key, value)
		}
	}
	header := http.Header{"Accept": {"application/json"}}
	if c.SearxngUserAgent != "" {
		header.Set("User-Agent", c.SearxngUserAgent)
	}
	if c.SearxngAuthHeader != "" && c.SearxngAuthValue.IsSet() {
		header.Set(c.SearxngAuthHeader, strings.TrimSpace(c.SearxngAuthValue.Reveal()))
	}
	return channel.Request{
		URL: joinURL(c.SearxngBaseURL, "search?"+query.Encode()), Header: header,
		Timeout: time.Duration(c.SearxngTimeoutSeconds) * time.Second,
	}
}

func newBearerHeader(key bub.Secret) http.Header {
	return http.Header{"Accept": {"application/json"}, "Authorization": {"Bearer " + strings.TrimSpace(key.Reveal())}}
}

func joinURL(base, suffix string) string { return strings.TrimRight(base, "/") + "/" + suffix }
