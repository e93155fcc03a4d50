// Package channel provides the logic that chat channels share, for built-in and third-party plugins.
//
// A plugin for a token-authenticated service embeds a [BotConfig] in its settings and a [Connector] in its plugin
// type, and its channel embeds a [Bot].
//
// For inbound messages, a [Door] applies an [AllowList] and submits messages to the gateway, [Addresses] reports
// whether a message addresses the agent, and a [Cursor] persists the read position. For outbound messages, [Split]
// divides a reply to fit a length limit, [Parts] sends each part once, and [KeepTyping] and [Previews] show a
// turn's progress. A [Client] sends bounded HTTP requests, [Retry] retries them, and a [Limiter] limits their
// rate.
package channel
