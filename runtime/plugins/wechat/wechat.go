// Package wechat connects the agent to WeChat through the iLink bot API.
package wechat

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const name = "wechat"

// Config holds the WeChat channel's settings.
type Config struct {
	// AllowUsers lists the user IDs of operators, in addition to the signed-in account.
	AllowUsers []string
	// APIBase is the base URL of the bot API. The default is the URL that WeChat returns at sign-in.
	APIBase string `setting:"api_base"`
	// CDNBase is the base URL of the CDN for images and files.
	CDNBase string `setting:"cdn_base" default:"https://novac2c.cdn.weixin.qq.com/c2c"`
}

// Validate returns an error if a URL setting is invalid.
func (c Config) Validate() error {
	return cmp.Or(channel.CheckURL("wechat.api_base", c.APIBase), channel.CheckURL("wechat.cdn_base", c.CDNBase))
}

// Plugin provides the WeChat channel, the wechat tool and the login command.
type Plugin struct {
	cfg    Config
	log    *slog.Logger
	host   bub.Host
	client channel.Client
	// sendLimiter limits the message rate for each user. WeChat documents no limit.
	sendLimiter channel.Limiter
	parts       channel.Parts
	// recentMessagesMu serializes the updates of saveRecentMessage.
	recentMessagesMu sync.Mutex
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	p := &Plugin{
		cfg: cfg, log: log, host: host,
		client:      channel.Client{Service: "WeChat", UserAgent: host.Brand().UserAgent()},
		sendLimiter: channel.Limiter{Interval: time.Second, Burst: 5},
	}
	host.Settings().HideLater(func() { _, _ = p.loadAccount() }) // loadAccount registers the token for redaction.
	return p
}

// ProvideChannels returns the WeChat channel.
//
//bub:provides wechat
func (p *Plugin) ProvideChannels(handle bub.MessageHandler) []bub.Channel {
	return []bub.Channel{&bot{Plugin: p, Channel: name, Access: p.loadAllowList, handle: handle}}
}

// Close closes the connections to WeChat.
func (p *Plugin) Close() error { return p.client.Close() }

// A bot implements [bub.Channel].
type bot struct {
	*Plugin
	channel.Bot
	handle bub.MessageHandler
}

func (p *Plugin) loadAllowList() (channel.AllowList, error) {
	a, err := p.loadAccount()
	return p.buildAllowList(a), err
}

func (p *Plugin) buildAllowList(a account) channel.AllowList {
	return channel.AllowList{Users: append([]string{a.UserID}, p.cfg.AllowUsers...)}
}
