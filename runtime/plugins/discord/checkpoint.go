package discord

import (
	"slices"
	"time"
)

// replayOverlap is the period that is read again, because events of different chats may arrive out of ID order.
const replayOverlap = 5 * time.Second

// A checkpoint records which messages have been processed, across all chats. It persists across gateway sessions,
// so that the next session can backfill from it.
type checkpoint struct {
	// Since is 0 until the first connection. A message is processed if its ID is at most Since or is in Seen.
	Since snowflake   `json:"since,omitempty,string"`
	Seen  []snowflake `json:"seen,omitempty"`
}

// advanceTo records that all chats were read up to approximately upTo, and that ids were processed.
func (b *checkpoint) advanceTo(upTo time.Time, ids ...snowflake) {
	b.Since = max(b.Since, snowflakeAt(upTo.Add(-replayOverlap)))
	seen := slices.DeleteFunc(slices.Concat(b.Seen, ids), func(id snowflake) bool { return id <= b.Since })
	slices.Sort(seen)
	b.Seen = slices.Compact(seen)
}

// advanceToEvent calls advanceTo for a message received as a live event.
func (b *checkpoint) advanceToEvent(id snowflake) {
	if len(b.Seen) == 0 { // Since came from the local clock, which may be ahead of Discord's.
		b.markUnprocessed(id)
	}
	b.advanceTo(id.getTime(), id)
}

// markUnprocessed rewinds the checkpoint so that message id counts as unprocessed.
func (b *checkpoint) markUnprocessed(id snowflake) {
	b.Since = min(b.Since, id-1)
	b.Seen = slices.DeleteFunc(slices.Clone(b.Seen), func(other snowflake) bool { return other == id })
}

func (b *checkpoint) hasSeen(id snowflake) bool {
	_, found := slices.BinarySearch(b.Seen, id)
	return found
}
