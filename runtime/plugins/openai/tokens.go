package openai

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/oauth2"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A tokenFile is the path of auth.json, which is shared with the Codex CLI and has its format.
type tokenFile string

// resolveTokenFile returns the file in dir or, if dir is "", in the Codex CLI's home directory.
func (p *Plugin) resolveTokenFile(dir string) (tokenFile, error) {
	getenv := p.host.Settings().Getenv
	dir, err := settings.ExpandHome(cmp.Or(dir, getenv("CODEX_HOME"), "~/.codex"), getenv)
	if err != nil {
		return "", err
	}
	return tokenFile(filepath.Join(dir, "auth.json")), nil
}

// hideTokens registers the stored tokens as secrets, so that a model of any provider that reads the file gets them
// redacted.
func (p *Plugin) hideTokens() {
	file, _ := p.resolveTokenFile("") // Without a home directory there is no token file.
	// Reading a named pipe could block forever.
	if info, err := os.Stat(string(file)); err == nil && info.Mode().IsRegular() {
		t, _ := file.loadTokens() // An invalid file is reported when a request uses it.
		p.host.Settings().Hide(t.access, t.refresh, t.id)
	}
}

// tokenSet holds the credentials of a sign-in.
type tokenSet struct {
	access, refresh, id, account string
	// expires is zero if unknown.
	expires time.Time
}

// readFields returns the file's top-level fields and those of its "tokens" object. Both are empty if the file does
// not exist.
func (f tokenFile) readFields() (file, tokenFields map[string]any, err error) {
	data, err := os.ReadFile(string(f))
	if err == nil {
		err = json.Unmarshal(textfile.Decode(data), &file)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err != nil {
		err = bub.Errorf(bub.ErrorConfig, "cannot read token file %s (%w): remove the file, and sign in again", f, err)
	}
	if file == nil {
		file = map[string]any{}
	}
	if tokenFields, _ = file["tokens"].(map[string]any); tokenFields == nil {
		tokenFields = map[string]any{}
	}
	return file, tokenFields, err
}

// loadTokens returns the stored tokens. The access token is "" if there is no sign-in.
func (f tokenFile) loadTokens() (tokenSet, error) {
	_, fields, err := f.readFields()
	getField := func(name string) string { s, _ := fields[name].(string); return strings.TrimSpace(s) }
	t := parseAccessToken(getField("access_token"))
	t.refresh, t.id, t.account = getField("refresh_token"), getField("id_token"), cmp.Or(getField("account_id"), t.account)
	if t.expires.IsZero() {
		t.expires, _ = time.Parse(time.RFC3339, getField("expires_at")) // Without expires_at, an HTTP 401 triggers the refresh.
	}
	return t, err
}

// updateTokens stores the token that fetchToken returns, if any, and preserves the file's other fields. It holds a
// file lock, because a refresh token is valid only once.
func (f tokenFile) updateTokens(ctx context.Context, fetchToken func(current tokenSet) (*oauth2.Token, error)) (tokenSet, error) {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return tokenSet{}, err
	}
	lock := flock.New(string(f) + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return tokenSet{}, err
	}
	defer lock.Close()

	current, err := f.loadTokens()
	if err != nil {
		return tokenSet{}, err
	}
	token, err := fetchToken(current)
	if token == nil {
		return current, err
	}
	if err := f.writeToken(token); err != nil {
		return tokenSet{}, err
	}
	return f.loadTokens()
}

func (f tokenFile) writeToken(token *oauth2.Token) error {
	file, fields, err := f.readFields()
	if err != nil {
		return err
	}
	fields["access_token"], fields["refresh_token"] = token.AccessToken, token.RefreshToken
	if delete(fields, "expires_at"); !token.Expiry.IsZero() {
		fields["expires_at"] = token.Expiry.UTC().Format(time.RFC3339)
	}
	if id, _ := token.Extra("id_token").(string); id != "" {
		fields["id_token"] = id // The Codex CLI cannot read the file without it.
	}
	if account := parseAccessToken(token.AccessToken).account; account != "" {
		fields["account_id"] = account
	}
	file["tokens"], file["last_refresh"] = fields, time.Now().UTC().Format(time.RFC3339)
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return atomicwriter.WriteFile(path, append(data, '\n'), 0o600)
}

// parseAccessToken returns the account and the expiry from the claims of a JWT. It does not verify the signature.
func parseAccessToken(access string) tokenSet {
	var claims struct {
		Expires int64 `json:"exp"`
		Auth    struct {
			Account string `json:"chatgpt_account_id"`
		} `json:"https://api.openai.com/auth"`
	}
	if parts := strings.Split(access, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		_ = json.Unmarshal(payload, &claims) // A payload that is not JSON has no claims.
	}
	t := tokenSet{access: access, account: claims.Auth.Account}
	if claims.Expires != 0 {
		t.expires = time.Unix(claims.Expires, 0)
	}
	return t
}

// isValidFor reports whether the access token expires more than d from now, or has no known expiry.
func (t tokenSet) isValidFor(d time.Duration) bool {
	return t.expires.IsZero() || time.Until(t.expires) > d
}
