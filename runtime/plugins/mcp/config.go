package mcp

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Config holds the settings of the mcp section.
type Config struct {
	// Servers are MCP servers by name, besides those in mcp.json.
	Servers map[string]Server
	// ConfigPath is the path of the server file. The default is mcp.json in the agent's home directory.
	ConfigPath string
	// WaitSeconds is how long the first turn waits for servers to start. A slower server's tools are added when it
	// is ready.
	WaitSeconds float64 `default:"10"`
	// InitTimeoutSeconds is how long a server may take to start and list its tools.
	InitTimeoutSeconds float64 `default:"60"`
	// CallTimeoutSeconds is how long a tool call may take.
	CallTimeoutSeconds float64 `default:"300"`
}

// A Server configures one MCP server, by Command or by URL. Its strings may reference variables as ${NAME} or
// ${NAME:-default}.
type Server struct {
	// Transport is stdio, http or sse. By default it is stdio for a command, and http for a URL.
	Transport string `json:"transport,omitempty"`
	// Command is the program to start.
	Command string `json:"command,omitempty"`
	// Args are the program's arguments.
	Args []string `json:"args,omitempty"`
	// Env holds additional environment variables for the program.
	Env map[string]string `json:"env,omitempty"`
	// EnvFile is the path of a .env file with further variables for the program.
	EnvFile string `json:"envFile,omitempty" setting:"env_file"`
	// Cwd is the program's working directory. "." is the workspace. The default is mcp in the agent's home.
	Cwd string `json:"cwd,omitempty"`
	// URL is the endpoint of a remote server.
	URL string `json:"url,omitempty"`
	// Headers are sent with every request to URL.
	Headers map[string]string `json:"headers,omitempty"`
	// OAuth configures the sign-in, for a server that does not register clients dynamically.
	OAuth OAuth `json:"oauth,omitzero" setting:"oauth"`
	// Tools lists the only tools to use, by the server's names. By default all are used.
	Tools []string `json:"tools,omitempty"`
	// DisabledTools lists tools to leave out, by the server's names.
	DisabledTools []string `json:"disabledTools,omitempty" setting:"disabled_tools"`
	// Guests allows turns that no operator started to call the server's tools.
	Guests bool `json:"guests,omitempty"`
	// Disabled excludes the server.
	Disabled bool `json:"disabled,omitempty"`
}

// OAuth configures the sign-in to one server.
type OAuth struct {
	// ClientID identifies a client that is registered with the authorization server.
	ClientID string `json:"clientId,omitempty" setting:"client_id"`
	// ClientSecret is that client's secret, if it has one.
	ClientSecret string `json:"clientSecret,omitempty" setting:"client_secret"`
	// Scopes replaces the scopes that the server asks for.
	Scopes []string `json:"scopes,omitempty"`
	// CallbackPort is the port of the redirect URL, http://localhost:PORT/callback. By default it is any free port.
	CallbackPort int `json:"callbackPort,omitempty" setting:"callback_port"`
}

// The transports.
const (
	transportStdio = "stdio"
	transportHTTP  = "http"
	transportSSE   = "sse"
)

// Validate checks the settings. A server must reference credentials through variables, because settings are
// embedded in the binary or printed by the config command.
func (c Config) Validate() error {
	if c.WaitSeconds < 0 || c.InitTimeoutSeconds <= 0 || c.CallTimeoutSeconds <= 0 {
		return bub.Errorf(bub.ErrorConfig, "mcp.init_timeout_seconds and mcp.call_timeout_seconds must be positive, and mcp.wait_seconds must not be negative")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Servers)) {
		s := c.Servers[name]
		err := s.validateTransport()
		for location := range s.findCredentials() {
			err = fmt.Errorf(`%s looks like a secret; reference an environment variable instead, as in "${TOKEN}"`, location)
		}
		if err != nil {
			return bub.Errorf(bub.ErrorConfig, "mcp.servers.%s: %w", name, err)
		}
	}
	return nil
}

func toDuration(n float64) time.Duration { return time.Duration(min(n, 1e9) * float64(time.Second)) }

// resolveTransport returns the server's transport, applying the default and other clients' aliases.
func (s Server) resolveTransport() string {
	switch name := strings.ToLower(s.Transport); {
	case name == "" && s.URL == "", name == "local":
		return transportStdio
	case name == "", name == "remote", strings.HasPrefix(name, "streamable"):
		return transportHTTP
	default:
		return name
	}
}

// validateTransport checks that s has a known transport and the field that it requires. A URL with unexpanded
// variables is accepted.
func (s Server) validateTransport() error {
	switch s.resolveTransport() {
	case transportStdio:
		if s.Command == "" {
			return errors.New(`missing "command" or "url"`)
		}
	case transportHTTP, transportSSE:
		u, err := url.Parse(s.URL)
		if !strings.Contains(s.URL, "${") && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
			return errors.New(`invalid "url": expected a URL that starts with http:// or https://`)
		}
	default:
		return fmt.Errorf("unknown transport %q: expected stdio, http or sse", s.Transport)
	}
	return nil
}

// findCredentials yields the location and value of each literal secret in s.
func (s Server) findCredentials() iter.Seq2[string, string] {
	type field struct{ location, name, value string }
	values := []field{{"the URL", "", s.URL}, {"the OAuth client secret", "CLIENT_SECRET", s.OAuth.ClientSecret}}
	for _, table := range []map[string]string{s.Env, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			values = append(values, field{name, name, table[name]})
		}
	}
	return func(yield func(string, string) bool) {
		for _, secret := range settings.ArgumentCredentials(s.Args) {
			if !yield("an argument", secret) {
				return
			}
		}
		for _, v := range values {
			for _, secret := range settings.Credentials(v.name, v.value) {
				if !yield(v.location, secret) {
					return
				}
			}
		}
	}
}

// getDisplayAddress returns the command or the URL's origin. It omits arguments, path and query, which may be
// secret.
func (s Server) getDisplayAddress() string {
	if s.resolveTransport() == transportStdio {
		return s.Command
	}
	if u, err := url.Parse(s.URL); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	return s.resolveTransport()
}

// allowsTool reports whether the server's tool name passes s.Tools and s.DisabledTools.
func (s Server) allowsTool(name string) bool {
	return (s.Tools == nil || slices.Contains(s.Tools, "*") || slices.Contains(s.Tools, name)) &&
		!slices.Contains(s.DisabledTools, "*") && !slices.Contains(s.DisabledTools, name)
}

func (s Server) hasAuthorizationHeader() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.Headers)), func(name string) bool { return strings.EqualFold(name, "Authorization") })
}
