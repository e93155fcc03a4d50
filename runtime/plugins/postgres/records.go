package postgres

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/bubgen/bubgen/runtime/record"
)

// recordStore implements [record.Store].
type recordStore struct{ *database }

func (r recordStore) Get(ctx context.Context, key record.Key) (record.Record, error) {
	found, err := queryRows(ctx, r.database, func(row pgx.CollectableRow) (record.Record, error) {
		found := record.Record{Key: key}
		err := row.Scan(&found.Value, &found.Version)
		return found, err
	}, `SELECT value, version FROM @.records WHERE bucket = $1 AND id = $2`, []byte(key.Bucket), []byte(key.ID))
	if len(found) == 0 {
		return record.Record{Key: key}, err
	}
	return found[0], nil
}

func (r recordStore) List(ctx context.Context, bucket string) iter.Seq2[record.Record, error] {
	return iteratePages(ctx, func(last *record.Record) (page []record.Record, more bool, err error) {
		from := []byte{}
		if last != nil {
			from = append([]byte(last.Key.ID), 0) // The smallest ID that sorts after it.
		}
		page, err = queryRows(ctx, r.database, func(row pgx.CollectableRow) (found record.Record, err error) {
			var id []byte
			err = row.Scan(&id, &found.Value, &found.Version, &more)
			found.Key = record.Key{Bucket: bucket, ID: string(id)}
			return found, err
		}, `SELECT * FROM @.list_records($1, $2, $3, $4)`, []byte(bucket), from, pageRows, pageBytes)
		return page, more && len(page) > 0, err
	})
}

func (r recordStore) Write(ctx context.Context, changes ...record.Change) error {
	if len(changes) == 0 {
		return nil
	}
	b := newChangeBatch(changes)
	o, err := r.executeWrite(ctx, `SELECT * FROM @.write_records($1, $2, $3, $4, $5, $6)`, b.buildArgs()...)
	return cmp.Or(err, b.getError(o))
}

func (r recordStore) TryLease(ctx context.Context, name string, changes ...record.Change) (record.Lease, error) {
	if err := record.CheckID(name); err != nil {
		return nil, err
	}
	b := newChangeBatch(changes)
	o, err := r.executeWrite(ctx, `SELECT * FROM @.take_lease($1, $2, $3, $4, $5, $6, $7, $8)`,
		append(b.buildArgs(), []byte(name), r.cfg.LeaseTimeout.Seconds())...)
	switch {
	case err != nil:
		return nil, err
	case o.status == statusHeld:
		return nil, fmt.Errorf("cannot lock %q: %w", name, record.ErrHeld)
	case o.status == statusConflict:
		return nil, b.getError(o)
	}
	l := r.leases.addLease(ctx, name, o.callID, o.sentAt)
	if b.validationErr != nil {
		_ = l.Release(ctx) // If this fails, the lease expires.
		return nil, b.validationErr
	}
	return l, nil
}

// A changeBatch holds the changes to send to the database: those before the first with an invalid ID, whose error
// is validationErr.
type changeBatch struct {
	changes       []record.Change
	validationErr error
}

func newChangeBatch(changes []record.Change) changeBatch {
	for i, c := range changes {
		if err := record.CheckID(c.Key.ID); err != nil {
			return changeBatch{changes[:i], err}
		}
	}
	return changeBatch{changes: changes}
}

// buildArgs returns the changes as the SQL functions take them: one array per field.
func (b changeBatch) buildArgs() []any {
	var buckets, ids, values [][]byte
	var expectedVersions []int64
	for _, c := range b.changes {
		buckets, ids = append(buckets, []byte(c.Key.Bucket)), append(ids, []byte(c.Key.ID))
		values, expectedVersions = append(values, c.Value), append(expectedVersions, c.If)
	}
	return []any{buckets, ids, values, expectedVersions}
}

// getError returns the error of the first change that was not applied, or nil.
func (b changeBatch) getError(o outcome) error {
	if o.status != statusConflict {
		return b.validationErr
	}
	key := b.changes[o.position-1].Key
	return fmt.Errorf("cannot save the record %q in %s: %w", key.ID, key.Bucket, record.ErrConflict)
}
