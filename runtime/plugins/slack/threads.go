package slack

import (
	"context"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/record"
)

const maxFollowedThreads = 1000

// A threadList holds the threads in which a reply addresses the agent without a mention. It is stored, so that it
// survives a restart and a move to another replica.
type threadList struct {
	cursor channel.Cursor[[]string]
	// chatIDs is ordered from the least to the most recently used.
	chatIDs []string
}

func loadThreadList(ctx context.Context, host bub.Host, botUserID string) (*threadList, error) {
	cursor := channel.Cursor[[]string]{Host: host, Key: record.Key{Bucket: "slack.threads", ID: botUserID}}
	chatIDs, err := cursor.Load(ctx)
	return &threadList{cursor, chatIDs}, err
}

func (l *threadList) hasThread(chatID string) bool { return slices.Contains(l.chatIDs, chatID) }

// followThread marks chatID as the most recently used thread. It saves the list only if chatID is new.
func (l *threadList) followThread(ctx context.Context, chatID string) error {
	if i := slices.Index(l.chatIDs, chatID); i >= 0 {
		l.chatIDs = append(slices.Delete(l.chatIDs, i, i+1), chatID)
		return nil
	}
	l.chatIDs = append(l.chatIDs[max(0, len(l.chatIDs)+1-maxFollowedThreads):], chatID)
	return l.cursor.Save(ctx, l.chatIDs)
}
