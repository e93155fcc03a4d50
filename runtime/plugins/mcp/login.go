package mcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/spf13/cobra"
	"golang.org/x/oauth2"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/internal/signin"
)

const (
	loginTimeout = 5 * time.Minute
	callbackPath = "/callback"
)

// A loginFlow is the tokenSource of "mcp login". It starts without a token, and answers the server's first
// challenge with an authorization in the browser.
type loginFlow struct {
	cmd       *cobra.Command
	noBrowser bool
	environ   []string
	listener  net.Listener
	handler   *auth.AuthorizationCodeHandler
	tokens    *tokenFile

	authorizeOnce sync.Once
	authorizeErr  error
}

func (p *Plugin) newLoginCommand() *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use: "login NAME", Short: "Sign in to a server with OAuth", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return p.runLogin(cmd, args[0], noBrowser) },
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "print the sign-in URL and read the callback URL, for a browser on another machine")
	return cmd
}

// findRemoteServer returns the definition of the HTTP server name.
func (p *Plugin) findRemoteServer(name string) (definition, error) {
	definitions, err := p.getDefinitions()
	d, isFound := definitions[name]
	switch {
	case !isFound && err != nil:
		return d, err
	case !isFound:
		return d, bub.Errorf(bub.ErrorNotFound, "server %q not found; `%s mcp list` shows the servers", name, p.host.Brand().Name)
	case d.err == nil && d.resolveTransport() == transportStdio:
		return d, bub.Errorf(bub.ErrorInvalidInput, `server %q is a command; OAuth is for a server with a "url"`, name)
	}
	return d, d.err
}

func (p *Plugin) runLogin(cmd *cobra.Command, name string, noBrowser bool) error {
	d, err := p.findRemoteServer(name)
	if err != nil {
		return err
	}
	if d.hasAuthorizationHeader() {
		return bub.Errorf(bub.ErrorConfig, `server %q has an Authorization header; remove it from "headers" to use OAuth`, name)
	}
	flow := &loginFlow{cmd: cmd, noBrowser: noBrowser, environ: p.host.Settings().Environ(), tokens: newTokenFile(p.host, d.URL)}
	if flow.listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", d.OAuth.CallbackPort)); err != nil {
		return fmt.Errorf("listening for the OAuth callback: %w", err)
	}
	defer flow.listener.Close()
	if flow.handler, err = auth.NewAuthorizationCodeHandler(flow.newHandlerConfig(d.OAuth, p.host.Brand().Name)); err != nil {
		return err
	}
	c := newClient(p, slog.New(slog.DiscardHandler), namer{name: name}, d)
	c.tokens, c.cfg.InitTimeoutSeconds = flow, c.cfg.InitTimeoutSeconds+loginTimeout.Seconds()
	defer c.close()
	s, err := c.awaitSession(cmd.Context())
	switch {
	case err != nil:
		return bub.Errorf(bub.ErrorConfig, "signing in to %s: %w", name, err)
	case flow.tokens.cached.Load() == nil:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s did not ask for a sign-in.\n", name)
	default:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Signed in to %s; tools: %d.\n", name, len(s.tools))
	}
	return err
}

func (p *Plugin) runLogout(cmd *cobra.Command, args []string) error {
	d, err := p.findRemoteServer(args[0])
	if err != nil {
		return err
	}
	switch err := os.Remove(newTokenFile(p.host, d.URL).path); {
	case errors.Is(err, fs.ErrNotExist):
		return bub.Errorf(bub.ErrorNotFound, "server %q has no sign-in", args[0])
	case err != nil:
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Signed out of %s.\n", args[0])
	return err
}

func (l *loginFlow) newHandlerConfig(o OAuth, clientName string) *auth.AuthorizationCodeHandlerConfig {
	redirectURL := fmt.Sprintf("http://localhost:%d%s", l.listener.Addr().(*net.TCPAddr).Port, callbackPath)
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirectURL, AuthorizationCodeFetcher: l.fetchAuthorizationCode,
		RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: &http.Client{Timeout: oauthTimeout},
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: clientName, RedirectURIs: []string{redirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(token), l.tokens.saveSignIn(signIn{c.ClientID, c.ClientSecret, c.Endpoint.TokenURL, c.Endpoint.AuthStyle, *token})
		},
	}
	if len(o.Scopes) > 0 {
		config.ScopeFilter = func([]string) []string { return strings.Fields(strings.Join(o.Scopes, " ")) }
	}
	if o.ClientID != "" {
		config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
		if o.ClientSecret != "" {
			config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
		}
	}
	return config
}

func (l *loginFlow) getAccessToken(context.Context) (string, error) {
	if s := l.tokens.cached.Load(); s != nil {
		return s.Token.AccessToken, nil
	}
	return "", nil
}

func (l *loginFlow) renewAccessToken(request *http.Request, response *http.Response, rejectedToken string) (bool, error) {
	if response.StatusCode != http.StatusUnauthorized {
		return false, nil
	}
	l.authorizeOnce.Do(func() { l.authorizeErr = l.handler.Authorize(request.Context(), request, response) })
	return rejectedToken == "", l.authorizeErr
}

// fetchAuthorizationCode directs the user to args.URL, and returns the parameters of the redirect.
func (l *loginFlow) fetchAuthorizationCode(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	authURL, err := url.Parse(args.URL)
	if err != nil || authURL.Scheme != "https" && authURL.Scheme != "http" {
		return nil, errors.New("authorization endpoint is not an HTTP URL")
	}
	out, state, callbacks := l.cmd.ErrOrStderr(), authURL.Query().Get("state"), make(chan url.Values, 1)
	fmt.Fprintf(out, "Sign in at this URL:\n\n%s\n\n", authURL)
	if l.noBrowser {
		_ = l.listener.Close() // An open port would stall the redirect of a local browser.
		signin.PromptForCallback(l.cmd.InOrStdin(), out, state, callbacks)
	} else {
		defer signin.ServeCallback(l.listener, callbackPath, state, callbacks)()
		signin.OpenBrowser(authURL.String(), l.environ)
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(loginTimeout):
		return nil, fmt.Errorf("no callback within %v; use --no-browser if the browser is on another machine", loginTimeout)
	case params := <-callbacks:
		return &auth.AuthorizationResult{Code: params.Get("code"), State: state, Iss: params.Get("iss")}, signin.CheckCallback(params, state)
	}
}
