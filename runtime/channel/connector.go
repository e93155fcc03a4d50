package channel

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// BotConfig holds the settings that token-authenticated chat services share. Embed it in a plugin's Config.
type BotConfig struct {
	// Token is the bot's API token. The channel is disabled without it.
	Token bub.Secret
	// AllowUsers lists the user IDs or usernames of operators.
	AllowUsers []string
	// Proxy is the http or socks5 URL of a proxy for connections to the service.
	Proxy bub.Secret
}

// CheckURLs applies [CheckURL] to the settings "proxy" and "api_base" of section. apiBase is the latter's value.
func (c BotConfig) CheckURLs(section, apiBase string) error {
	return cmp.Or(CheckURL(section+".api_base", apiBase), CheckURL(section+".proxy", c.Proxy.Reveal()))
}

// A Service holds the parameters of [NewConnector] that differ between chat services.
type Service struct {
	// Name is the name of the channel and of its settings section, such as "telegram".
	Name string
	// DisplayName and TokenSource appear in prompts and errors, such as "Telegram" and "@BotFather".
	DisplayName, TokenSource string
	// APIBase is the base URL of the service's API.
	APIBase string
	// AllowChats is the value of [AllowList.Chats].
	AllowChats []string
}

// A Connector holds a plugin's connection to a token-authenticated chat service. A plugin that embeds it
// implements the OnboardConfig hook and Close.
type Connector struct {
	Host   bub.Host
	Log    *slog.Logger
	Client Client
	// APIBase has no trailing slash, and Token has no surrounding whitespace.
	APIBase string
	Token   bub.Secret

	service Service
	allow   AllowList
}

// NewConnector returns a Connector for service. It does not open a connection.
func NewConnector(service Service, cfg BotConfig, log *slog.Logger, host bub.Host) *Connector {
	return &Connector{
		Host: host, Log: log, service: service,
		Client:  Client{Service: service.DisplayName, UserAgent: host.Brand().UserAgent(), Proxy: cfg.Proxy},
		APIBase: strings.TrimSuffix(service.APIBase, "/"),
		Token:   bub.NewSecret(strings.TrimSpace(cfg.Token.Reveal())),
		allow:   AllowList{Users: cfg.AllowUsers, Chats: service.AllowChats},
	}
}

// NewBot returns the [Bot] for the service's channel to embed.
func (c *Connector) NewBot() Bot { return TokenBot(c.Host.Brand(), c.service.Name, c.Token, c.allow) }

// NewDoor calls [NewDoor] with the configured allow list.
func (c *Connector) NewDoor(handle bub.MessageHandler, send func(context.Context, *bub.Envelope) error) *Door {
	return NewDoor(c.allow, handle, send, c.Log)
}

// NewTokenError returns the [bub.ErrorConfig] for a token that the service rejected with an HTTP status or a
// WebSocket close code.
func (c *Connector) NewTokenError(status int) error {
	key := c.service.Name + ".token"
	return bub.Errorf(bub.ErrorConfig, "%s rejected the token with status %d: copy it from %s into %s or %s",
		c.service.DisplayName, status, c.service.TokenSource, key, c.Host.Brand().Var(key))
}

// OnboardConfig prompts for the token and the operators.
func (c *Connector) OnboardConfig(ctx context.Context, in bub.OnboardArgs) error {
	return Onboard(ctx, in, c.service.Name, c.service.DisplayName+" bot token, from "+c.service.TokenSource)
}

// Close closes the idle connections to the service.
func (c *Connector) Close() error { return c.Client.Close() }
