// Package discord connects the agent to Discord as a bot.
//
// It has its own gateway client instead of using discordgo. Version 0.29.0 of that library adds 1.1 MB to a
// stripped net/http program, and it keeps the session ID and the sequence number private and advances the latter on
// receipt. This channel must save both, and only after a message is stored, so that a restarted process or another
// replica resumes the session without losing messages.
package discord

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const name = "discord"

// Config holds the Discord channel's settings.
type Config struct {
	channel.BotConfig
	// AllowChannels lists the IDs of channels whose other members may chat as guests.
	AllowChannels []string
	// CommandPrefix is the text that, followed by the agent's name, addresses a message to the agent.
	CommandPrefix string `default:"!"`
	// APIBase is the base URL of Discord's HTTP API.
	APIBase string `setting:"api_base" default:"https://discord.com/api/v10"`
}

// Validate returns an error if a URL setting is invalid.
func (c Config) Validate() error { return c.CheckURLs(name, c.APIBase) }

// Plugin provides the Discord channel.
type Plugin struct {
	*channel.Connector
	cfg Config
	api *apiClient
}

// New returns the plugin.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	connector := channel.NewConnector(channel.Service{
		Name: name, DisplayName: "Discord", TokenSource: "the developer portal", APIBase: cfg.APIBase, AllowChats: cfg.AllowChannels,
	}, cfg.BotConfig, log, host)
	brand := host.Brand()
	connector.Client.UserAgent = fmt.Sprintf("DiscordBot (%s, %s) %s", brand.Name, cmp.Or(brand.Version, "0"), brand.UserAgent())
	return &Plugin{connector, cfg, &apiClient{Connector: connector, globalLimiter: channel.Limiter{Interval: time.Second / 40, Burst: 10}}}
}

// ProvideChannels returns the Discord channel.
//
//bub:provides discord
func (p *Plugin) ProvideChannels(handle bub.MessageHandler) []bub.Channel {
	b := &bot{Plugin: p, Bot: p.NewBot(), identifyLimiter: channel.Limiter{Interval: 2 * time.Minute, Burst: 20}}
	b.door = p.NewDoor(handle, b.Send)
	b.Previews = channel.Previews{Limit: maxTextLength, Interval: 1500 * time.Millisecond, Show: b.showPreview}
	return []bub.Channel{b}
}

// A bot implements [bub.Channel].
type bot struct {
	*Plugin
	channel.Bot
	channel.Previews
	door  *channel.Door
	parts channel.Parts
	// identifyLimiter limits new sessions, because Discord revokes the token after 1,000 in one day.
	identifyLimiter channel.Limiter
}
