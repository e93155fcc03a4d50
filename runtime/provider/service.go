package provider

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A Service describes the default sources of a provider's API key and base URL.
type Service struct {
	// KeyVars and BaseVars name the provider's own environment variables. The first that is set takes precedence.
	KeyVars, BaseVars []string
	// Base is the default base URL, or "".
	Base string
	// Path is used if the base URL has no path.
	Path string
	// KeyOptional allows requests without an API key.
	KeyOptional bool
}

// HideKeys redacts the credentials in the service's variables from logs and child processes, whether or not the
// service is used.
func (s Service) HideKeys(vars bub.Settings) {
	for _, name := range s.KeyVars {
		vars.SecretVar(name)
	}
	for _, name := range s.BaseVars {
		vars.Hide(settings.Credentials("", vars.Getenv(name))...)
	}
}

// GetBaseVar returns the variable name, which affects the base URL of provider. It returns "" if the manifest
// locks that URL.
func GetBaseVar(vars bub.Settings, provider, name string) string {
	if vars.Locked("api_base." + provider) {
		return ""
	}
	return vars.Getenv(name)
}

// An Endpoint is a model at a base URL.
type Endpoint struct {
	Provider, Model string
	Base            *url.URL
	// Key is sent as a bearer token, or in the header KeyHeader if that is set.
	Key       bub.Secret
	KeyHeader string
	// KeyVar is the element of [Service.KeyVars] that supplied Key, or "".
	KeyVar string
	// AuthErrorHint is the fix that an authentication error suggests.
	AuthErrorHint string
	Header        http.Header
}

// Endpoint resolves spec, using the variables and defaults of s for its unset fields.
func (c *Client) Endpoint(s Service, spec bub.ModelSpec) (*Endpoint, error) {
	vars, brand := c.host.Settings(), c.host.Brand()
	e := &Endpoint{Provider: spec.Provider, Model: spec.Name, Key: spec.Key, Header: http.Header{}}
	for name, value := range spec.Headers {
		e.Header.Set(name, value)
	}

	base := spec.Base
	for _, name := range s.BaseVars {
		base = cmp.Or(base, GetBaseVar(vars, spec.Provider, name))
	}
	if base = strings.TrimSpace(cmp.Or(base, s.Base)); base == "" {
		return nil, bub.Errorf(bub.ErrorConfig, "%s requires a base URL: set %s", e.Provider, c.formatBaseVars(e))
	}
	var err error
	if e.Base, err = url.Parse(base); err != nil || e.Base.Host == "" || e.Base.Scheme != "http" && e.Base.Scheme != "https" {
		// The error omits the URL, which may contain a password.
		return nil, bub.Errorf(bub.ErrorConfig, "invalid base URL for %s: expected scheme http or https and a host; check %s",
			e.Provider, strings.Join(append([]string{c.formatBaseVars(e)}, s.BaseVars...), " or "))
	}
	if strings.Trim(e.Base.Path, "/") == "" {
		e.Base.Path = s.Path
	}

	keyVars := brand.Var("API_KEY") + " or " + brand.Var(e.Provider+"_API_KEY")
	e.AuthErrorHint = "check " + keyVars + ", or api_key in config.yml"
	for _, name := range s.KeyVars {
		if key := vars.SecretVar(name); key.IsSet() && !e.Key.IsSet() {
			e.Key, e.KeyVar, e.AuthErrorHint = key, name, "check "+name
		}
	}
	if e.Key = bub.NewSecret(strings.TrimSpace(e.Key.Reveal())); strings.ContainsFunc(e.Key.Reveal(), unicode.IsControl) {
		return nil, bub.Errorf(bub.ErrorConfig, "API key for %s contains a line break or another control character: %s", e.Provider, e.AuthErrorHint)
	} else if e.Key.IsSet() {
		return e, nil
	}
	if len(s.KeyVars) > 0 {
		keyVars = brand.Var("API_KEY") + " or " + s.KeyVars[0]
	}
	e.AuthErrorHint = "set " + keyVars + `, or run "` + brand.Name + ` onboard"`
	if !s.KeyOptional {
		return nil, bub.Errorf(bub.ErrorConfig, "%s requires an API key: %s", e.Provider, e.AuthErrorHint)
	}
	return e, nil
}

// formatBaseVars lists the brand's variables that set the base URL of e.
func (c *Client) formatBaseVars(e *Endpoint) string {
	brand := c.host.Brand()
	return brand.Var("API_BASE") + " or " + brand.Var(e.Provider+"_API_BASE")
}
