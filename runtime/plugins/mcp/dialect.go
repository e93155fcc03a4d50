package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// decodeServer decodes entry, accepting the field names of the common MCP clients.
func decodeServer(entry hujson.Value) (Server, error) {
	// Convert scalars to strings, as in "PORT": 3000.
	for _, pointer := range []string{"/args", "/env", "/environment", "/headers"} {
		if values := entry.Find(pointer); values != nil {
			for v := range values.All() {
				if literal, ok := v.Value.(hujson.Literal); ok && literal.Kind() != 'n' {
					v.Value = hujson.String(literal.String())
				}
			}
		}
	}
	entry.Standardize()
	var s struct {
		Server
		Type, ServerURL, HTTPURL string
		Enabled                  *bool
		Environment              map[string]string
		ExcludeTools             []string
		IncludeTools             []string
		// These shadow fields of Server, because clients give them other JSON types too.
		Command json.RawMessage `json:"command"`
		Tools   json.RawMessage `json:"tools"`
		OAuth   json.RawMessage `json:"oauth"`
		Auth    json.RawMessage
	}
	if err := json.Unmarshal(entry.Pack(), &s); err != nil {
		if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.TrimPrefix(typeErr.Field, "Server."), "a server"), typeErr.Value)
		}
		return Server{}, err
	}
	server := s.Server
	server.Transport, server.URL = cmp.Or(s.Transport, s.Type), cmp.Or(s.URL, s.HTTPURL, s.ServerURL)
	server.Disabled = s.Disabled || s.Enabled != nil && !*s.Enabled
	server.Tools, server.DisabledTools = decodeStrings(s.Tools), slices.Concat(s.DisabledTools, s.ExcludeTools)
	if server.Tools == nil {
		server.Tools = s.IncludeTools
	}
	if command := decodeStrings(s.Command); len(command) > 0 {
		server.Command, server.Args = command[0], slices.Concat(command[1:], s.Args)
	}
	if server.Env == nil {
		server.Env = s.Environment
	}
	if server.OAuth = decodeOAuth(s.OAuth); server.OAuth.ClientID == "" && s.Auth != nil {
		server.OAuth = decodeOAuth(s.Auth)
	}
	// Copilot and Gemini CLI also expand $NAME. It stays literal if NAME is not set, since it may be a password.
	bareReference := regexp.MustCompile(`^(\w+ )?\$([A-Z_][A-Z0-9_]*)$`)
	for _, values := range []map[string]string{server.Env, server.Headers} {
		for name, value := range values {
			values[name] = bareReference.ReplaceAllString(value, "$1$${$2:-$$$2}")
		}
	}
	return server, server.validateTransport()
}

// decodeStrings returns data as a list if it is a string or an array of strings, and nil otherwise.
func decodeStrings(data json.RawMessage) []string {
	var list []string
	if json.Unmarshal(data, &list) == nil {
		return list
	}
	var text string
	if json.Unmarshal(data, &text) == nil {
		return []string{text}
	}
	return nil
}

// decodeOAuth decodes the "oauth" object of VS Code and Claude Code, or the "auth" object of Cursor.
func decodeOAuth(data json.RawMessage) OAuth {
	var o struct {
		OAuth
		Scopes       json.RawMessage `json:"scopes"`
		CursorID     string          `json:"CLIENT_ID"`
		CursorSecret string          `json:"CLIENT_SECRET"`
	}
	_ = json.Unmarshal(data, &o) // Some clients use a boolean, which configures nothing here.
	return OAuth{cmp.Or(o.ClientID, o.CursorID), cmp.Or(o.ClientSecret, o.CursorSecret), decodeStrings(o.Scopes), o.CallbackPort}
}
