package channel

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

const cursorFormat = 1

// A Cursor persists a channel's read position, or any other small value that it needs after a restart or on
// another replica. The value is stored as JSON in the host's record store.
type Cursor[T any] struct {
	Host bub.Host
	Key  record.Key
}

type storedCursor[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// Load returns the value that was saved last, or the zero value.
func (c Cursor[T]) Load(ctx context.Context) (value T, err error) {
	records, err := c.Host.Records(ctx)
	if err != nil {
		return value, err
	}
	r, err := records.Get(ctx, c.Key)
	if err != nil || r.Version == 0 {
		return value, err
	}
	var stored storedCursor[T]
	err = json.Unmarshal(r.Value, &stored)
	if stored.Format > cursorFormat {
		return value, bub.Errorf(bub.ErrorConfig, "records in bucket %s have a newer format: upgrade this agent to a newer release", c.Key.Bucket)
	}
	if err != nil {
		return value, fmt.Errorf("decoding record %q in bucket %s: %w", c.Key.ID, c.Key.Bucket, err)
	}
	return stored.Value, nil
}

// Save replaces the value.
func (c Cursor[T]) Save(ctx context.Context, value T) error {
	data, err := json.Marshal(storedCursor[T]{cursorFormat, value})
	if err != nil {
		return err
	}
	records, err := c.Host.Records(ctx)
	if err != nil {
		return err
	}
	return records.Write(ctx, record.Put(c.Key, data))
}
