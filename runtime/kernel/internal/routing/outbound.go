package routing

import (
	"context"
	"errors"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
)

type (
	// replyKey marks the context of a turn's replies. Its value reports whether the inbound message was stored.
	replyKey          struct{}
	printedRepliesKey struct{}
)

// WithPrintedReplies marks the context of a turn whose caller prints the replies, so they are not sent to a channel.
func WithPrintedReplies(ctx context.Context) context.Context {
	return context.WithValue(ctx, printedRepliesKey{}, true)
}

// Send implements [bub.Host].
func (r *Router) Send(ctx context.Context, message *bub.Envelope) error {
	// replyKey is cleared because a plugin may be forwarding a reply with that reply's context.
	return r.Hooks.DispatchOutbound.Call(context.WithValue(ctx, replyKey{}, nil), bub.MessageArgs{Message: message})
}

// DeliverReplies passes a turn's replies to DispatchOutbound. If stored is set, a gateway retries failed sends.
func (r *Router) DeliverReplies(ctx context.Context, replies []*bub.Envelope, stored bool) error {
	ctx = context.WithValue(ctx, replyKey{}, stored)
	var errs []error
	for _, reply := range replies {
		if err := r.Hooks.DispatchOutbound.Call(ctx, bub.MessageArgs{Message: reply}); err != nil {
			r.Reporter.ReportError(ctx, "failed to deliver reply", bub.StageTurn, err, reply)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// SendToChannel is the kernel's DispatchOutbound implementation.
func (r *Router) SendToChannel(ctx context.Context, m *bub.Envelope) error {
	stored, isReply := ctx.Value(replyKey{}).(bool)
	if isReply && ctx.Value(printedRepliesKey{}) != nil {
		return nil
	}
	channels, err := r.ListChannels(ctx)
	if err != nil {
		return err
	}
	switch c := channels.FindByName(m.Channel); {
	case c == nil && (isReply || r.HasDispatchHooks):
		return nil // The turn's caller receives the reply, or a plugin may have delivered m.
	case c == nil:
		return channels.NewNotFoundError(m.Channel)
	case stored && r.IsServing():
		return c.SendWithRetry(ctx, m, r.Reporter.Log)
	default:
		return c.Send(ctx, m)
	}
}

// NeedsDelivery reports whether DeliverReplies may have an effect for a reply that is addressed to channel.
func (r *Router) NeedsDelivery(ctx context.Context, channel string) bool {
	channels, err := r.ListChannels(ctx)
	c := channels.FindByName(channel)
	return err != nil || r.HasDispatchHooks || c != nil && !c.Synchronous
}

// CanDeliver implements [bub.DeliveryChecker]. A plugin's DispatchOutbound hook may deliver to a channel that does
// not exist.
func (r *Router) CanDeliver(ctx context.Context, channel string) bool {
	channels, _ := r.ListChannels(ctx) // After an error, no channel can deliver.
	c := channels.FindByName(channel)
	if channel == gateway.TerminalChannel {
		return r.ServesChannel(channel)
	}
	return c == nil && r.HasDispatchHooks || c != nil && !c.Synchronous && c.IsConfigured()
}
