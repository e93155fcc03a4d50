package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

const (
	// clientID is the Codex CLI's public OAuth client, which has access to a subscription's models.
	clientID = "app_EMoamEEZ73f0CkXaXp7hrann"
	// refreshMargin is how long before its expiry an access token is refreshed.
	refreshMargin = 2 * time.Minute
	tokenTimeout  = 30 * time.Second
)

func (p *Plugin) newOAuthConfig() *oauth2.Config {
	base := strings.TrimRight(p.cfg.LoginBase, "/")
	return &oauth2.Config{
		ClientID: clientID,
		Endpoint: oauth2.Endpoint{AuthURL: base + "/oauth/authorize", TokenURL: base + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
		Scopes:   []string{"openid", "profile", "email", "offline_access"},
	}
}

// findSubscriptionModel returns the model of a ChatGPT subscription, or nil if spec does not select one. spec
// selects one if no base URL is set, and either its key is a ChatGPT access token, or it has no key and the token
// file has a sign-in.
func (p *Plugin) findSubscriptionModel(spec bub.ModelSpec) (bub.Model, error) {
	if spec.Provider != "openai" || spec.Base != "" || provider.GetBaseVar(p.host.Settings(), spec.Provider, "OPENAI_BASE_URL") != "" {
		return nil, nil
	}
	if spec.Key.IsSet() {
		if t := parseAccessToken(spec.Key.Reveal()); t.account != "" {
			return p.newSubscriptionModel(spec, t)
		}
		return nil, nil
	}
	file, err := p.resolveTokenFile("")
	if err != nil {
		return nil, nil //nolint:nilerr // Without a home directory there is no token file.
	}
	if t, err := file.loadTokens(); t.access == "" {
		if p.host.Settings().SecretVar("OPENAI_API_KEY").IsSet() {
			return nil, nil
		}
		brand := p.host.Brand()
		return nil, cmp.Or(err, bub.Errorf(bub.ErrorConfig, "openai requires an API key: set %s or OPENAI_API_KEY, or %s", brand.Var("API_KEY"), p.formatLoginHint()))
	}
	return &refreshingModel{p, spec, file}, nil
}

func (p *Plugin) formatLoginHint() string {
	return fmt.Sprintf(`sign in with "%s login openai"`, p.host.Brand().Name)
}

func (p *Plugin) newSubscriptionModel(spec bub.ModelSpec, t tokenSet) (bub.Model, error) {
	p.host.Settings().Hide(t.access, t.refresh, t.id)
	fromFile := !spec.Key.IsSet()
	spec.Key = bub.NewSecret(t.access)
	e, err := p.client.Endpoint(provider.Service{Base: p.cfg.SubscriptionBase}, spec)
	if err != nil {
		return nil, err
	}
	if fromFile {
		e.AuthErrorHint = p.formatLoginHint()
	}
	e.Header.Set("Chatgpt-Account-Id", t.account)
	e.Header.Set("Openai-Beta", "responses=experimental")
	e.Header.Set("Originator", p.host.Brand().Name)
	return p.client.Model(e, responsesProtocol{subscription: true}), nil
}

// refreshingModel is a subscription's model. It reads the token file for each request, because other processes
// also refresh the tokens.
type refreshingModel struct {
	plugin *Plugin
	spec   bub.ModelSpec
	file   tokenFile
}

func (m *refreshingModel) Generate(ctx context.Context, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	t, err := m.file.loadTokens()
	if err == nil && !t.isValidFor(refreshMargin) {
		if refreshed, refreshErr := m.refreshTokens(ctx, t); refreshErr == nil || !t.isValidFor(0) {
			t, err = refreshed, refreshErr
		}
	}
	if err != nil {
		return nil, err
	}
	result, err := m.generateWithTokens(ctx, t, request, emit)
	if f, ok := errors.AsType[*provider.Failure](err); !ok || f.Status != http.StatusUnauthorized {
		return result, err
	}
	if t, err = m.refreshTokens(ctx, t); err != nil {
		return nil, err
	}
	return m.generateWithTokens(ctx, t, request, emit)
}

func (m *refreshingModel) generateWithTokens(ctx context.Context, t tokenSet, request *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	if t.access == "" {
		return nil, bub.Errorf(bub.ErrorConfig, "token file %s no longer contains an access token: %s", m.file, m.plugin.formatLoginHint())
	}
	model, err := m.plugin.newSubscriptionModel(m.spec, t)
	if err != nil {
		return nil, err
	}
	return model.Generate(ctx, request, emit)
}

// refreshTokens replaces the stale tokens, unless another request or process already has.
func (m *refreshingModel) refreshTokens(ctx context.Context, stale tokenSet) (tokenSet, error) {
	return m.file.updateTokens(ctx, func(current tokenSet) (*oauth2.Token, error) {
		if current.access != stale.access {
			return nil, nil
		}
		// The refresh invalidates the old token, so the new token must be stored even if the turn is cancelled.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tokenTimeout)
		defer cancel()
		token, err := m.plugin.newOAuthConfig().TokenSource(ctx, &oauth2.Token{RefreshToken: current.refresh}).Token()
		if err == nil {
			return token, nil
		}
		if e, ok := errors.AsType[*oauth2.RetrieveError](err); current.refresh == "" || ok && e.Response.StatusCode < http.StatusTooManyRequests {
			return nil, bub.Errorf(bub.ErrorConfig, "ChatGPT refresh token is missing or was rejected (%s): %s", describeTokenError(err), m.plugin.formatLoginHint())
		}
		return nil, bub.Errorf(bub.ErrorTemporary, "cannot refresh the ChatGPT access token (%s): try again later", describeTokenError(err))
	})
}

// describeTokenError describes a failed token request. It omits the response body, which may contain a token.
func describeTokenError(err error) string {
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return strings.TrimSpace("HTTP " + e.Response.Status + " " + e.ErrorCode)
	}
	return err.Error()
}
