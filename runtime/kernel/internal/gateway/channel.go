// Package gateway selects the enabled channels, restarts them when they fail, and sends messages through them.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
)

// TerminalChannel is the name of the channel that "all" excludes.
const TerminalChannel = "cli"

// A Channel wraps a plugin's channel, and caches the results of its optional interfaces.
type Channel struct {
	Name     string
	Debounce bool
	// Approver is the plugin's channel if that is a [bub.Approver], and otherwise nil.
	Approver       bub.Approver
	RelayApprovals bool
	// Synchronous is true if replies are returned to a caller, and Send delivers nothing.
	Synchronous bool

	plugin             bub.Channel
	service, exclusive bool
	// configErr is the result of Configured: nil, or the error that names a missing setting.
	configErr error
}

// Channels is a list of channels with unique names.
type Channels []*Channel

// NewChannels wraps the provided channels. Of several with the same name, it keeps the first.
func NewChannels(provided []bub.Channel) (channels Channels, err error) {
	err = safecall.CallWithRecover(func() error {
		for _, p := range provided {
			if p == nil || channels.FindByName(p.Name()) != nil {
				continue
			}
			c := &Channel{Name: p.Name(), plugin: p}
			c.Debounce = hasCapability(p, bub.Debouncer.Debounce)
			c.Approver, _ = p.(bub.Approver)
			c.RelayApprovals = hasCapability(p, bub.ApprovalRelay.RelayApprovals)
			c.Synchronous = hasCapability(p, bub.Synchronous.Synchronous)
			c.service = hasCapability(p, bub.Service.AlwaysOn)
			c.exclusive = hasCapability(p, bub.Exclusive.Exclusive)
			if p, ok := p.(bub.Configurable); ok {
				c.configErr = p.Configured()
			}
			channels = append(channels, c)
		}
		return nil
	})
	return channels, err
}

// hasCapability reports whether c implements I and method returns true for it.
func hasCapability[I any](c bub.Channel, method func(I) bool) bool {
	i, ok := c.(I)
	return ok && method(i)
}

// FindByName returns the channel with the given name, or nil.
func (cs Channels) FindByName(name string) *Channel {
	if i := slices.IndexFunc(cs, func(c *Channel) bool { return c.Name == name }); i >= 0 {
		return cs[i]
	}
	return nil
}

// SelectEnabled returns the channels that list enables, in the syntax of enabled_channels, and the background
// services that it does not exclude.
func (cs Channels) SelectEnabled(list []string) (Channels, error) {
	var named, excluded []string
	for _, name := range list {
		if name, negated := strings.CutPrefix(strings.TrimSpace(name), "!"); negated {
			excluded = append(excluded, name)
		} else if name != "" {
			named = append(named, name)
		}
	}
	for _, name := range named {
		if name != "all" && cs.FindByName(name) == nil {
			return nil, cs.NewNotFoundError(name)
		}
	}
	all := len(named) == 0 || slices.Contains(named, "all")

	var selected Channels
	reasons := []error{errors.New("there is no channel to run")}
	for _, c := range cs {
		isNamed := slices.Contains(named, c.Name)
		switch {
		case slices.Contains(excluded, c.Name), !isNamed && !c.service && (!all || c.Name == TerminalChannel):
		case c.configErr != nil && isNamed:
			return nil, c.wrapConfigError(c.configErr)
		case c.configErr != nil:
			reasons = append(reasons, c.wrapConfigError(c.configErr))
		default:
			selected = append(selected, c)
		}
	}
	if len(selected) == 0 {
		if len(reasons) == 1 {
			reasons[0] = fmt.Errorf("%w; %s", reasons[0], cs.describeAvailable())
		}
		return nil, &bub.Error{Kind: bub.ErrorConfig, Err: errors.Join(reasons...)}
	}
	return selected, nil
}

// NewNotFoundError returns the error for an unknown channel name, with the closest match or the valid names.
func (cs Channels) NewNotFoundError(name string) error {
	if closest, ok := suggest.FindClosestMatch(name, cs.Names()); ok {
		return bub.Errorf(bub.ErrorNotFound, "there is no channel %q; did you mean %q?", name, closest)
	}
	return bub.Errorf(bub.ErrorNotFound, "there is no channel %q; %s", name, cs.describeAvailable())
}

func (cs Channels) describeAvailable() string {
	if len(cs) == 0 {
		return "this agent was built without channels"
	}
	return "this agent has: " + strings.Join(cs.Names(), ", ")
}

// Names returns the channels' names.
func (cs Channels) Names() []string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.Name
	}
	return names
}

func (c *Channel) wrapConfigError(err error) error {
	return bub.Errorf(bub.ErrorConfig, "channel %s: %w", c.Name, err)
}

// IsConfigured reports whether c has the settings that it needs.
func (c *Channel) IsConfigured() bool { return c.configErr == nil }

// GetSenderRights returns the current rights of m's sender. A channel that is not a [bub.Gatekeeper] revokes none.
func (c *Channel) GetSenderRights(m *bub.Envelope) (talk, operate bool, err error) {
	gatekeeper, ok := c.plugin.(bub.Gatekeeper)
	if !ok {
		return true, true, nil
	}
	err = safecall.CallWithRecover(func() error { talk, operate = gatekeeper.Rights(m); return nil })
	return talk, operate, err
}

// Send delivers a message with one attempt.
func (c *Channel) Send(ctx context.Context, m *bub.Envelope) error {
	if c.configErr != nil {
		return c.wrapConfigError(c.configErr)
	}
	return safecall.CallWithRecover(func() error { return c.plugin.Send(ctx, m) })
}

// maxUnclassifiedErrorAttempts bounds the attempts after errors that are neither known to be temporary nor known
// to be permanent.
const maxUnclassifiedErrorAttempts = 8

// SendWithRetry calls Send with backoff. It retries a temporary error until ctx is done, and an unclassified one
// up to maxUnclassifiedErrorAttempts.
func (c *Channel) SendWithRetry(ctx context.Context, m *bub.Envelope, log *slog.Logger) error {
	retryBackoff := newBackoff()
	for attempt, unclassifiedCount := 1, 0; ; attempt++ {
		err := c.Send(ctx, m)
		if _, panicked := errors.AsType[*hook.Panic](err); err == nil || panicked {
			return err
		}
		switch bub.KindOf(err) {
		case bub.ErrorTemporary:
		case bub.ErrorUnknown, bub.ErrorProvider:
			if unclassifiedCount++; unclassifiedCount == maxUnclassifiedErrorAttempts {
				return err
			}
		default:
			return err
		}
		log.Warn("failed to send message; retrying", "channel", c.Name, "chat", m.ChatID, "attempt", attempt, "error", err)
		if !sleepContext(ctx, retryBackoff.NextBackOff()) {
			return err
		}
	}
}

// ShowTyping shows a typing indicator in inbound's chat until stop is called, if the channel is a [bub.Typer].
func (c *Channel) ShowTyping(ctx context.Context, inbound *bub.Envelope, log *slog.Logger) (stop func()) {
	typer, ok := c.plugin.(bub.Typer)
	if !ok {
		return func() {}
	}
	ctx, stop = context.WithCancel(ctx)
	go func() {
		if err := safecall.CallWithRecover(func() error { typer.Typing(ctx, inbound); return nil }); err != nil {
			log.Error("failed to show typing indicator", "channel", c.Name, "error", err)
		}
	}()
	return stop
}

// NewEventStreamer returns a function that forwards a turn's events, if the channel is a [bub.Streamer]. The first
// error disables forwarding and does not fail the turn.
func (c *Channel) NewEventStreamer(ctx context.Context, inbound *bub.Envelope, log *slog.Logger) func(bub.Event) {
	streamer, ok := c.plugin.(bub.Streamer)
	return func(e bub.Event) {
		if !ok {
			return
		}
		if err := safecall.CallWithRecover(func() error { return streamer.Stream(ctx, inbound, e) }); err != nil {
			ok = false
			log.Warn("failed to stream event; streaming disabled for this turn", "channel", c.Name, "error", err)
		}
	}
}

func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: time.Second, MaxInterval: time.Minute, Multiplier: 2, RandomizationFactor: 0.2}
}

// sleepContext waits for d, and returns false if ctx is done first.
func sleepContext(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
