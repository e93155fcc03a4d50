package telegram

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/record"
)

const pollTimeout = 30 * time.Second

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
}

// Run polls for updates. Polling with an offset acknowledges all earlier updates, so the offset never advances
// past a message that the gateway has not stored.
func (b *bot) Run(ctx context.Context) error {
	if err := b.Configured(); err != nil {
		return err
	}
	var botUser user
	if err := b.api.callWithRetry(ctx, "getMe", struct{}{}, &botUser); err != nil {
		return err
	}
	cursor := channel.Cursor[int64]{Host: b.Host, Key: record.Key{Bucket: "telegram.offsets", ID: fmt.Sprint(botUser.ID)}}
	offset, err := cursor.Load(ctx)
	if err != nil {
		return err
	}
	b.Log.Info("connected", "bot", botUser.Username)

	var pending []*channel.Arrival
	var nextUpdateID int64 // the last received update's ID plus 1
	// idleLimiter prevents a busy loop if the server does not support long polling.
	idleLimiter := channel.Limiter{Interval: 250 * time.Millisecond}
	for {
		updates, err := b.getUpdates(ctx, offset)
		if err != nil {
			return err
		}
		if len(pending) > 0 {
			updates = slices.DeleteFunc(updates, func(u update) bool { return u.ID < nextUpdateID })
		} else if len(updates) == 0 {
			if err := idleLimiter.Wait(ctx, ""); err != nil {
				return err
			}
			continue
		}
		for _, u := range updates {
			nextUpdateID = u.ID + 1
			if a := b.parseArrival(u.Message, botUser); a != nil {
				a.Position = u.ID
				pending = append(pending, a)
			}
		}
		if pending, err = b.door.Admit(ctx, pending); err != nil {
			return err
		}
		if offset = nextUpdateID; len(pending) > 0 {
			offset = pending[0].Position
			if err := channel.Sleep(ctx, channel.BusyRetryInterval); err != nil {
				return err
			}
		}
		if err := cursor.Save(ctx, offset); err != nil {
			return err
		}
	}
}

func (b *bot) getUpdates(ctx context.Context, offset int64) (updates []update, err error) {
	err = b.api.callWithRetry(ctx, "getUpdates", struct {
		Offset  int64    `json:"offset"`
		Timeout int      `json:"timeout"`
		Allowed []string `json:"allowed_updates"`
	}{offset, int(pollTimeout.Seconds()), []string{"message"}}, &updates)

	apiErr, ok := errors.AsType[*apiError](err)
	switch {
	case !ok || apiErr.Code != http.StatusConflict:
		return updates, err
	case strings.Contains(apiErr.Description, "deleteWebhook"):
		b.Log.Warn("deleting bot webhook: it conflicts with polling")
		return nil, b.api.callWithRetry(ctx, "deleteWebhook", struct{}{}, nil)
	default:
		return nil, errors.New("getUpdates returned status 409: another process is polling with this token; stop it, or give each process its own telegram.token")
	}
}
