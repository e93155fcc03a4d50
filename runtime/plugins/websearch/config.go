package websearch

import (
	"cmp"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// Config holds the search providers' settings, under the names that bub-web-search uses.
//
//bub:section web-search var=search
type Config struct {
	// Provider selects the search provider. The default is the first of ollama, searxng and jina that is configured.
	Provider string `enum:"ollama,searxng,jina"`

	// OllamaAPIKey is the key for Ollama's web search.
	OllamaAPIKey bub.Secret `setting:"ollama_api_key"`
	// OllamaAPIBase is the base URL of Ollama's API.
	OllamaAPIBase string `setting:"ollama_api_base" default:"https://ollama.com/api"`

	// SearxngBaseURL is the URL of a SearXNG instance that allows the json format.
	SearxngBaseURL string `setting:"searxng_base_url"`
	// SearxngTimeoutSeconds is the timeout of a request to SearXNG.
	SearxngTimeoutSeconds int `default:"10" minimum:"1" maximum:"300"`
	// SearxngDefaultLanguage is the language code for a call that gives none.
	SearxngDefaultLanguage string
	// SearxngDefaultSafeSearch is the filter level for a call that gives none: 0 is off, 1 moderate and 2 strict.
	SearxngDefaultSafeSearch int `default:"1" minimum:"0" maximum:"2"`
	// SearxngUserAgent replaces the agent's User-Agent header in requests to SearXNG.
	SearxngUserAgent string
	// SearxngAuthHeader is the name of the header that carries searxng_auth_value.
	SearxngAuthHeader string `default:"Authorization"`
	// SearxngAuthValue is the credential for a SearXNG instance that requires one.
	SearxngAuthValue bub.Secret

	// JinaAPIKey is the key for Jina Search.
	JinaAPIKey bub.Secret `setting:"jina_api_key"`
	// JinaSearchBase is the base URL of Jina Search.
	JinaSearchBase string `default:"https://s.jina.ai"`
	// JinaTimeoutSeconds is the timeout of a request to Jina.
	JinaTimeoutSeconds int `default:"30" minimum:"1" maximum:"300"`
}

// Validate returns an error if a URL setting is invalid.
func (c Config) Validate() error {
	return cmp.Or(
		channel.CheckURL("web-search.ollama_api_base", c.OllamaAPIBase),
		channel.CheckURL("web-search.searxng_base_url", c.SearxngBaseURL),
		channel.CheckURL("web-search.jina_search_base", c.JinaSearchBase),
	)
}

// selectProvider returns the provider that the settings select, or nil if it lacks its key or URL.
func (c Config) selectProvider() *provider {
	for _, p := range []provider{
		{name: "ollama", isConfigured: c.OllamaAPIKey.IsSet(), newRequest: c.newOllamaRequest, accessHint: "check web-search.ollama_api_key"},
		{
			name: "searxng", isConfigured: c.SearxngBaseURL != "", newRequest: c.newSearxngRequest, supportsFilters: true,
			accessHint: "add json to search.formats in the instance's settings.yml, and check web-search.searxng_auth_value",
		},
		{name: "jina", isConfigured: c.JinaAPIKey.IsSet(), newRequest: c.newJinaRequest, accessHint: "check web-search.jina_api_key"},
	} {
		if p.isConfigured && cmp.Or(c.Provider, p.name) == p.name {
			return &p
		}
	}
	return nil
}
