// Package routing tracks which channels exist and which this process serves, and sends messages through them.
package routing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/lazy"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
)

// A Router maps channel names to the channels that ProvideChannels returns.
type Router struct {
	Hooks    *bub.Hooks
	Reporter *report.Reporter
	// Handle receives every channel's inbound messages.
	Handle bub.MessageHandler
	// HasDispatchHooks reports whether a plugin implements DispatchOutbound.
	HasDispatchHooks bool

	provided lazy.Value[gateway.Channels]
	served   atomic.Pointer[gateway.Channels]
}

// ListChannels returns all channels, calling ProvideChannels on first use.
func (r *Router) ListChannels(ctx context.Context) (gateway.Channels, error) {
	return r.provided.Get(func() (gateway.Channels, error) {
		provided, err := r.Hooks.ProvideChannels.Call(context.WithoutCancel(ctx), bub.ChannelArgs{Handle: r.Handle})
		if err != nil {
			return nil, err
		}
		return gateway.NewChannels(slices.Concat(provided...))
	})
}

// ClaimChannels marks the channels that names selects as served by this process, until release is called.
func (r *Router) ClaimChannels(ctx context.Context, names []string) (channels gateway.Channels, release func(), err error) {
	if channels, err = r.ListChannels(ctx); err != nil {
		return nil, nil, err
	}
	if channels, err = channels.SelectEnabled(names); err != nil {
		return nil, nil, err
	}
	if !r.served.CompareAndSwap(nil, &channels) {
		return nil, nil, errors.New("cannot serve channels: another Serve call is running")
	}
	return channels, func() { r.served.Store(nil) }, nil
}

// IsServing reports whether this process serves any channel.
func (r *Router) IsServing() bool { return r.served.Load() != nil }

// FindServed returns the channel name if this process serves it, or else nil.
func (r *Router) FindServed(name string) *gateway.Channel {
	if served := r.served.Load(); served != nil {
		return served.FindByName(name)
	}
	return nil
}

// ServesChannel reports whether this process serves the channel name.
func (r *Router) ServesChannel(name string) bool { return r.FindServed(name) != nil }

var errNotAuthorized = bub.Errorf(bub.ErrorInvalidInput, "the sender is no longer on the channel's allow list")

// ReauthorizeMessage checks m's sender against the channel's current allow list. In the
// message that it returns, Operator is cleared if that was revoked. It fails if the sender was removed.
func (r *Router) ReauthorizeMessage(ctx context.Context, m *bub.Envelope) (*bub.Envelope, error) {
	if _, ok := m.Context[bub.AuthContextKey]; !ok {
		return m, nil
	}
	channels, err := r.ListChannels(ctx)
	if err != nil {
		return nil, err
	}
	c := channels.FindByName(m.Channel)
	if c == nil {
		return nil, channels.NewNotFoundError(m.Channel)
	}
	isAllowed, isOperator, err := c.GetSenderRights(m)
	if err != nil || !isAllowed {
		return nil, cmp.Or(err, errNotAuthorized)
	}
	authorized := *m
	authorized.Operator = m.Operator && isOperator
	return &authorized, nil
}
