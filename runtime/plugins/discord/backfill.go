package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	// maxBackfillAge is well within the 24 hours for which the agent's gateway deduplicates message IDs.
	maxBackfillAge = 20 * time.Hour
	// followUpWindow is how long after a missed message to the agent ambient messages are also admitted. The
	// gateway's own window starts when it receives that message, so it would admit hours of history.
	followUpWindow = time.Minute

	maxTrackedChats  = 100
	maxBackfillChats = 200
	maxPages         = 10
	pageSize         = 100
)

// trackOperatorChat records a's chat if its sender is an operator, because Discord cannot list a bot's direct
// messages.
func (r *eventReader) trackOperatorChat(a *channel.Arrival) {
	if _, isOperator := r.door.Rights(a); !isOperator {
		return
	}
	chat := a.Message.ChatID
	chats := slices.DeleteFunc(r.session.Chats, func(id string) bool { return id == chat })
	if len(chats) >= maxTrackedChats {
		r.Log.Warn("tracked chat limit exceeded; evicting least recently used chat", "chat", chats[maxTrackedChats-1], "limit", maxTrackedChats)
		chats = chats[:maxTrackedChats-1]
	}
	r.session.Chats = slices.Insert(chats, 0, chat)
}

// backfillMessages admits the messages that were sent while there was no gateway session.
func (r *eventReader) backfillMessages(ctx context.Context) error {
	after, startTime := r.session.Since, time.Now()
	if oldest := snowflakeAt(startTime.Add(-maxBackfillAge)); after < oldest {
		r.Log.Warn("skipping messages older than the limit for backfill", "last_read", after.getTime(), "limit", maxBackfillAge)
		after = oldest
	}
	chats, err := r.listBackfillChats(ctx, after)
	if err != nil {
		return err
	}
	var readIDs []snowflake
	for _, chatInfo := range chats {
		history, err := r.fetchHistory(ctx, chatInfo.ID, after)
		if err := r.ignoreChatError(ctx, chatInfo.ID, err); err != nil {
			return err
		}
		missed, err := r.filterMissedMessages(ctx, chatInfo, history)
		if err == nil {
			missed, err = r.door.Admit(ctx, missed)
		}
		if err != nil {
			return err
		}
		r.pending = append(r.pending, missed...)
		for _, m := range history {
			readIDs = append(readIDs, parseSnowflake(m.ID))
		}
	}
	if len(readIDs) > 0 { // The first chat was read at startTime, and the local clock may be ahead of Discord's.
		r.session.advanceTo(min(snowflakeAt(startTime), slices.Max(readIDs)).getTime(), readIDs...)
	}
	r.session.NeedsBackfill = false
	r.Log.Info("backfill complete", "chats", len(chats))
	return nil
}

// ignoreChatError logs err and returns nil if err affects only chat. It returns any other error, after which the
// backfill must restart.
func (r *eventReader) ignoreChatError(ctx context.Context, chat string, err error) error {
	if kind := bub.KindOf(err); err == nil || ctx.Err() != nil || kind == bub.ErrorTemporary || kind == bub.ErrorConfig {
		return err
	}
	r.Log.Warn("failed to backfill channel history", "chat", chat, "error", err)
	return nil
}

// listBackfillChats returns the tracked and allow-listed chats, followed by the allow-listed chats' threads whose
// last message ID is greater than after.
func (r *eventReader) listBackfillChats(ctx context.Context, after snowflake) ([]channelInfo, error) {
	var chats []channelInfo
	seen, seenGuilds := map[string]bool{}, map[string]bool{}
	// tryAddChat marks id as seen, and reports whether it is new and within maxBackfillChats.
	tryAddChat := func(id string) bool {
		known := seen[id]
		seen[id] = true
		return !known && len(seen) <= maxBackfillChats
	}
	var threads []channelInfo
	for _, id := range slices.Concat(r.session.Chats, r.cfg.AllowChannels) {
		if !isID(id) || !tryAddChat(id) {
			continue
		}
		chatInfo, err := r.fetchChannelInfo(ctx, id)
		if err == nil {
			chats = append(chats, chatInfo)
		}
		if err == nil && chatInfo.Guild != "" && !seenGuilds[chatInfo.Guild] && slices.Contains(r.cfg.AllowChannels, id) {
			seenGuilds[chatInfo.Guild] = true
			var active struct {
				Threads []channelInfo `json:"threads"`
			}
			if err = r.api.callWithRetry(ctx, http.MethodGet, "/guilds/"+chatInfo.Guild+"/threads/active", channel.Body{}, &active); err != nil {
				err = fmt.Errorf("listing active threads: %w", err)
			}
			threads = append(threads, active.Threads...)
		}
		if err := r.ignoreChatError(ctx, id, err); err != nil {
			return nil, err
		}
	}
	for _, chatInfo := range threads {
		if slices.Contains(r.cfg.AllowChannels, chatInfo.Parent) && parseSnowflake(chatInfo.LastMessageID) > after && tryAddChat(chatInfo.ID) {
			chats = append(chats, chatInfo)
		}
	}
	if len(seen) > maxBackfillChats {
		r.Log.Warn("backfill chat limit exceeded; skipping remaining chats", "skipped", len(seen)-maxBackfillChats, "limit", maxBackfillChats)
	}
	return chats, nil
}

// fetchHistory returns chat's messages with IDs greater than after, oldest first. On error, it also returns the
// messages read so far.
func (r *eventReader) fetchHistory(ctx context.Context, chat string, after snowflake) ([]message, error) {
	var all []message
	for range maxPages {
		var page []message
		path := fmt.Sprintf("%s?after=%d&limit=%d", formatMessagesPath(chat), after, pageSize)
		if err := r.api.callWithRetry(ctx, http.MethodGet, path, channel.Body{}, &page); err != nil {
			return all, err
		}
		// A page contains the oldest matching messages, but lists them newest first.
		slices.SortFunc(page, func(a, b message) int { return cmp.Compare(parseSnowflake(a.ID), parseSnowflake(b.ID)) })
		if all = append(all, page...); len(page) < pageSize {
			return all, nil
		}
		after = parseSnowflake(page[len(page)-1].ID)
	}
	r.Log.Warn("backfill message limit reached; skipping later messages", "chat", chat, "limit", maxPages*pageSize)
	return all, nil
}

// filterMissedMessages returns the messages in history that the agent should process. It omits unauthorized
// senders, so that they receive no notices.
func (r *eventReader) filterMissedMessages(ctx context.Context, chatInfo channelInfo, history []message) ([]*channel.Arrival, error) {
	r.channelCache[chatInfo.ID] = chatInfo
	var arrivals []*channel.Arrival
	var followUpDeadline time.Time
	for _, m := range history {
		id := parseSnowflake(m.ID)
		if r.session.hasSeen(id) { // It was already evaluated with the allow list and the session activity of that time.
			continue
		}
		m.Guild = chatInfo.Guild // Only events carry the guild ID, and a message without one is treated as direct.
		a, err := r.parseArrival(ctx, &m)
		if err != nil {
			return nil, err
		}
		if a == nil {
			continue
		}
		canChat, isOperator := r.door.Rights(a)
		_, isCommand := a.Message.Command()
		sent := id.getTime()
		if canChat && !a.Message.Ambient {
			followUpDeadline = sent.Add(followUpWindow)
		}
		if canChat && sent.Before(followUpDeadline) || isOperator && isCommand {
			arrivals = append(arrivals, a)
		}
	}
	return arrivals, nil
}
