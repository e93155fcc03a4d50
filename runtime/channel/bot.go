package channel

import "github.com/bubgen/bubgen/runtime/bub"

// A Bot implements the methods that chat channels share, so a channel that embeds it needs only Run and Send. It
// debounces messages, runs on one replica at a time, relays approval requests, and is a [bub.Gatekeeper] for
// messages that a [Door] admitted.
type Bot struct {
	// Channel is the channel's name.
	Channel string
	// Access returns the allow list, and an error if a required setting is missing.
	Access func() (AllowList, error)
}

// TokenBot returns the Bot of a channel whose only required setting is "token" in the section name.
func TokenBot(brand bub.Brand, name string, token bub.Secret, allow AllowList) Bot {
	return Bot{name, func() (AllowList, error) { return allow, NeedToken(brand, name, token) }}
}

// Name implements [bub.Channel].
func (b Bot) Name() string { return b.Channel }

// Debounce implements [bub.Debouncer].
func (Bot) Debounce() bool { return true }

// Exclusive implements [bub.Exclusive].
func (Bot) Exclusive() bool { return true }

// RelayApprovals implements [bub.ApprovalRelay].
func (Bot) RelayApprovals() bool { return true }

// Configured implements [bub.Configurable].
func (b Bot) Configured() error {
	_, err := b.Access()
	return err
}

// Rights implements [bub.Gatekeeper].
func (b Bot) Rights(m *bub.Envelope) (canChat, isOperator bool) {
	allow, _ := b.Access() // The allow list is valid even if the token is missing.
	return allow.getSenderRole(m).getPermissions()
}
