package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/oauth2"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/disk"
)

// oauthTimeout limits one request to an authorization server.
const oauthTimeout = 30 * time.Second

// A tokenSource provides the OAuth access token of one server.
type tokenSource interface {
	// getAccessToken returns "" if the user has not signed in.
	getAccessToken(ctx context.Context) (string, error)
	// renewAccessToken is called after the server rejected rejectedToken with response, whose body it may close.
	// It reports whether there is a new token to retry request with.
	renewAccessToken(request *http.Request, response *http.Response, rejectedToken string) (bool, error)
}

// A signIn is the stored result of an authorization.
type signIn struct {
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	Token        oauth2.Token     `json:"token"`
}

// A tokenFile stores the sign-in of one server URL, so that a token is never sent to another server of that name.
type tokenFile struct {
	path     string
	settings bub.Settings
	// cached is the content that was last read or written, or nil.
	cached atomic.Pointer[signIn]
}

func newTokenFile(host bub.Host, serverURL string) *tokenFile {
	name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(serverURL)))
	return &tokenFile{path: filepath.Join(host.Home(), "mcp_tokens", name), settings: host.Settings()}
}

// loadSignIn reads the file. A missing file has an empty token.
func (f *tokenFile) loadSignIn() (*signIn, error) {
	s := new(signIn)
	data, err := os.ReadFile(f.path)
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if filesystem.IgnoreNotExist(err) != nil {
		return nil, fmt.Errorf("reading sign-in %s: %w", f.path, err)
	}
	f.cacheSignIn(s)
	return s, nil
}

func (f *tokenFile) cacheSignIn(s *signIn) {
	f.settings.Hide(s.ClientSecret, s.Token.AccessToken, s.Token.RefreshToken)
	f.cached.Store(s)
}

func (f *tokenFile) saveSignIn(s signIn) error {
	f.cacheSignIn(&s)
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return disk.CreateWithParentDirs(f.path, 0o700, func() error { return atomicwriter.WriteFile(f.path, data, 0o600) })
}

func (f *tokenFile) getAccessToken(ctx context.Context) (_ string, err error) {
	s := f.cached.Load()
	if s == nil {
		if s, err = f.loadSignIn(); err != nil {
			return "", err
		}
	}
	if s.Token.AccessToken == "" || s.Token.Valid() {
		return s.Token.AccessToken, nil
	}
	return f.refreshToken(ctx, s.Token.AccessToken)
}

func (f *tokenFile) renewAccessToken(request *http.Request, response *http.Response, rejectedToken string) (bool, error) {
	if response.StatusCode != http.StatusUnauthorized {
		return false, nil
	}
	if s, err := f.loadSignIn(); err != nil || s.Token.AccessToken == "" {
		return false, err
	}
	token, err := f.refreshToken(request.Context(), rejectedToken)
	return token != rejectedToken, err
}

// refreshToken returns an access token to replace staleToken, or staleToken if the sign-in has expired. It holds a
// file lock and rereads the file, because a refresh token may be valid only once, and processes share it.
func (f *tokenFile) refreshToken(ctx context.Context, staleToken string) (string, error) {
	lock := disk.NewFileLock(f.path+".lock", 0o600)
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	s, err := f.loadSignIn()
	if err != nil {
		return "", err
	}
	if s.Token.RefreshToken == "" || s.Token.AccessToken != staleToken && s.Token.Valid() {
		return s.Token.AccessToken, nil
	}
	config := oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: s.TokenURL, AuthStyle: s.AuthStyle}}
	// A redirect would send the refresh token elsewhere, and a cancellation would lose its replacement.
	client := &http.Client{Timeout: oauthTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client)
	token, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: s.Token.RefreshToken}).Token()
	if rejection, ok := errors.AsType[*oauth2.RetrieveError](err); ok && rejection.ErrorCode != "" && rejection.Response.StatusCode < http.StatusInternalServerError {
		return staleToken, nil // The server's status 401 then reports that a sign-in is needed.
	}
	if err != nil {
		return "", fmt.Errorf("refreshing OAuth token: %w", err)
	}
	refreshed := *s
	refreshed.Token = *token
	return token.AccessToken, f.saveSignIn(refreshed)
}
