// Package slack connects the agent to Slack as an app, over Socket Mode.
package slack

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const name = "slack"

// Config holds the Slack channel's settings.
type Config struct {
	// BotToken is the bot's OAuth token, which starts with xoxb-. The channel is disabled without it.
	BotToken bub.Secret
	// AppToken is the app-level token, which starts with xapp-. The channel is disabled without it.
	AppToken bub.Secret
	// AllowUsers lists the member IDs of operators.
	AllowUsers []string
	// AllowChannels lists the IDs of channels whose other members may chat as guests.
	AllowChannels []string
	// APIBase is the base URL of Slack's Web API.
	APIBase string `setting:"api_base" default:"https://slack.com/api"`
}

// Validate returns an error if api_base is invalid.
func (c Config) Validate() error { return channel.CheckURL("slack.api_base", c.APIBase) }

// Plugin provides the Slack channel.
type Plugin struct {
	cfg    Config
	log    *slog.Logger
	host   bub.Host
	client channel.Client
}

// New returns the plugin. It does not open a connection.
func New(cfg Config, log *slog.Logger, host bub.Host) *Plugin {
	return &Plugin{cfg, log, host, channel.Client{Service: "Slack", UserAgent: host.Brand().UserAgent()}}
}

// Close closes the idle connections to Slack.
func (p *Plugin) Close() error { return p.client.Close() }

// OnboardConfig prompts for the tokens and the operators.
func (p *Plugin) OnboardConfig(ctx context.Context, in bub.OnboardArgs) error {
	return channel.OnboardTokens(ctx, in, name, "Member IDs",
		channel.TokenPrompt{Setting: "bot_token", Hint: "Slack bot token (xoxb-), from the app's OAuth & Permissions page"},
		channel.TokenPrompt{Setting: "app_token", Hint: "Slack app-level token (xapp-), from the app's Basic Information page"})
}

// ProvideChannels returns the Slack channel.
//
//bub:provides slack
func (p *Plugin) ProvideChannels(handle bub.MessageHandler) []bub.Channel {
	allow, brand := channel.AllowList{Users: p.cfg.AllowUsers, Chats: p.cfg.AllowChannels}, p.host.Brand()
	b := &bot{api: newAPIClient(p.cfg, &p.client, p.log), log: p.log, host: p.host}
	b.Bot = channel.Bot{Channel: name, Access: func() (channel.AllowList, error) {
		return allow, cmp.Or(channel.RequireSecret(brand, "slack.bot_token", p.cfg.BotToken), channel.RequireSecret(brand, "slack.app_token", p.cfg.AppToken))
	}}
	b.door = channel.NewDoor(allow, handle, b.Send, p.log)
	// Slack allows about 50 calls of chat.update per minute.
	b.Previews = channel.Previews{Limit: maxTextLength, Interval: 2 * time.Second, Show: b.showPreview}
	return []bub.Channel{b}
}

// A bot implements [bub.Channel].
type bot struct {
	channel.Bot
	channel.Previews
	api   *apiClient
	log   *slog.Logger
	host  bub.Host
	door  *channel.Door
	parts channel.Parts
}

// A chatAddress is a conversation or a thread. Its [bub.Envelope.ChatID] is "CHANNEL" or "CHANNEL:THREAD".
type chatAddress struct {
	channelID string
	// threadID is the timestamp of the thread's first message, or "" outside a thread.
	threadID string
}

func parseChatID(chatID string) chatAddress {
	channelID, threadID, _ := strings.Cut(chatID, ":")
	return chatAddress{channelID, threadID}
}

func (a chatAddress) String() string { return strings.TrimSuffix(a.channelID+":"+a.threadID, ":") }
