// Package telegram connects the agent to Telegram as a bot.
package telegram

import (
	"log/slog"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const name = "telegram"

// Config holds the Telegram channel's settings.
type Config struct {
	channel.BotConfig
	// AllowChats lists the IDs of chats whose other members may chat as guests.
	AllowChats []string
	// APIBase is the base URL of the Bot API.
	APIBase string `setting:"api_base" default:"https://api.telegram.org"`
}

// Validate returns an error if a URL setting is invalid.
func (c Config) Validate() error { return c.CheckURLs(name, c.APIBase) }

// Plugin provides the Telegram channel.
type Plugin struct {
	*channel.Connector
	api *apiClient
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	connector := channel.NewConnector(channel.Service{
		Name: name, DisplayName: "Telegram", TokenSource: "@BotFather", APIBase: cfg.APIBase, AllowChats: cfg.AllowChats,
	}, cfg.BotConfig, log, host)
	return &Plugin{connector, &apiClient{
		Connector:     connector,
		chatLimiter:   channel.Limiter{Interval: time.Second},
		groupLimiter:  channel.Limiter{Interval: 4 * time.Second, Burst: 5},
		globalLimiter: channel.Limiter{Interval: time.Second / 25, Burst: 5},
	}}
}

// ProvideChannels returns the Telegram channel.
//
//bub:provides telegram
func (p *Plugin) ProvideChannels(handle bub.MessageHandler) []bub.Channel {
	b := &bot{Plugin: p, Bot: p.NewBot()}
	b.door = p.NewDoor(handle, b.Send)
	b.Previews = channel.Previews{Limit: maxTextLength, Interval: time.Second, Show: b.showDraft}
	return []bub.Channel{b}
}

// A bot implements [bub.Channel].
type bot struct {
	*Plugin
	channel.Bot
	channel.Previews
	door  *channel.Door
	parts channel.Parts
}
