package wechat

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// maxPending is the number of pending messages at which polling pauses.
const maxPending = 256

// A poller reads one account's messages. Polling with a new cursor acknowledges all earlier messages, so the cursor
// advances only after each of them is stored, by the gateway or in the record of pending messages.
type poller struct {
	apiClient
	door   *channel.Door
	cursor string
	// pending holds the arrivals that are not admitted yet, and sources the message of each.
	pending []*channel.Arrival
	sources map[*channel.Arrival]message
	// idleLimiter prevents a busy loop if the server does not support long polling.
	idleLimiter channel.Limiter
}

// An updateBatch is the result of one poll.
type updateBatch struct {
	Messages []message `json:"msgs"`
	Cursor   string    `json:"get_updates_buf"`
	err      error
}

// Run polls for messages until ctx is done or an error occurs.
func (b *bot) Run(ctx context.Context) error {
	a, err := b.newAPIClient()
	if err != nil {
		return err
	}
	p := &poller{
		apiClient: a, door: channel.NewDoor(b.buildAllowList(a.account), b.handle, b.Send, b.log),
		sources: map[*channel.Arrival]message{}, idleLimiter: channel.Limiter{Interval: 250 * time.Millisecond},
	}
	if err := p.loadState(ctx); err != nil {
		return err
	}
	b.log.Info("signed in", "account", a.account.ID)
	err = p.pollMessages(ctx)
	if current, _ := b.loadAccount(); current.Token != "" && current.Token != a.account.Token {
		return errors.New("the WeChat sign-in has changed") // Not an ErrorConfig, so Run is restarted with the new token.
	}
	return err
}

func (p *poller) getPendingCursor() channel.Cursor[[]message] {
	return channel.Cursor[[]message]{Host: p.host, Key: p.getAccountKey("wechat.pending", "")}
}

// loadState restores the cursor and the pending messages of an earlier run.
func (p *poller) loadState(ctx context.Context) (err error) {
	if p.cursor, err = p.getUpdateCursor().Load(ctx); err != nil {
		return err
	}
	messages, err := p.getPendingCursor().Load(ctx)
	for i := 0; err == nil && i < len(messages); i++ {
		_, err = p.enqueueMessage(ctx, messages[i])
	}
	return err
}

// pollMessages polls in the background, so that pending messages are retried during a long poll.
func (p *poller) pollMessages(ctx context.Context) error {
	var polls sync.WaitGroup
	defer polls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches, isPolling := make(chan updateBatch, 1), false
	for {
		if cursor := p.cursor; !isPolling && len(p.pending) < maxPending {
			isPolling = true
			polls.Go(func() { batches <- p.getUpdates(ctx, cursor) })
		}
		var retry <-chan time.Time
		if len(p.pending) > 0 {
			retry = time.After(channel.BusyRetryInterval)
		}
		var batch updateBatch
		select {
		case batch = <-batches:
			isPolling = false
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := p.processBatch(ctx, batch); err != nil {
			return err
		}
	}
}

func (p *poller) getUpdates(ctx context.Context, cursor string) (batch updateBatch) {
	err := channel.Retry(ctx, p.log, func() error {
		err := p.callOnce(ctx, "getupdates", requestBody{Cursor: &cursor}, &batch)
		switch {
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			return nil // The long poll timed out without messages.
		case bub.KindOf(err) == bub.ErrorProvider: // Tencent's client retries every undocumented code.
			return bub.Errorf(bub.ErrorTemporary, "%w", err)
		}
		return err
	})
	if batch.err = err; err == nil && len(batch.Messages) == 0 {
		batch.err = p.idleLimiter.Wait(ctx, "")
	}
	return batch
}

// processBatch admits the pending messages and those of batch, stores any that remain, and advances the cursor.
func (p *poller) processBatch(ctx context.Context, batch updateBatch) (err error) {
	if batch.err != nil {
		return batch.err
	}
	storedCount := len(p.pending)
	for _, m := range batch.Messages {
		if err := p.receiveMessage(ctx, m); err != nil {
			return err
		}
	}
	hasNewMessages := len(p.pending) > storedCount
	if p.pending, err = p.door.Admit(ctx, p.pending); err != nil {
		return err
	}
	messages, sources := make([]message, len(p.pending)), map[*channel.Arrival]message{}
	for i, arrival := range p.pending {
		messages[i], sources[arrival] = p.sources[arrival], p.sources[arrival]
	}
	if p.sources = sources; len(messages) != storedCount || hasNewMessages && storedCount > 0 {
		if err := p.getPendingCursor().Save(ctx, messages); err != nil {
			return err
		}
	}
	if batch.Cursor == "" || batch.Cursor == p.cursor {
		return nil
	}
	p.cursor = batch.Cursor
	return p.getUpdateCursor().Save(ctx, p.cursor)
}

// receiveMessage enqueues m unless the bot sent it, and stores what replies to it and quotes of it need.
func (p *poller) receiveMessage(ctx context.Context, m message) error {
	if m.Type != messageTypeUser {
		if m.Type != messageTypeBot {
			p.log.Warn("ignoring message of unknown type", "message_type", m.Type, "sender", m.From)
		}
		return nil
	}
	if m.ContextToken != "" {
		if err := p.getContextTokenCursor(m.From).Save(ctx, m.ContextToken); err != nil {
			return err
		}
	}
	canChat, err := p.enqueueMessage(ctx, m)
	if canChat {
		p.saveRecentMessage(ctx, m.From, m.ID, m.Items)
	}
	return err
}

// enqueueMessage adds m to p.pending, and reports whether its sender is authorized.
func (p *poller) enqueueMessage(ctx context.Context, m message) (canChat bool, err error) {
	arrival, err := p.parseArrival(ctx, m)
	if err != nil {
		return false, err
	}
	p.pending, p.sources[arrival] = append(p.pending, arrival), m
	canChat, _ = p.door.Rights(arrival)
	return canChat, nil
}
