package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/bubgen/bubgen/runtime/tape"
)

// tapeStore implements [tape.Store].
type tapeStore struct{ *database }

// Scope is the same for every workspace, so that any replica finds any session.
func (tapeStore) Scope(string) string { return "shared" }

func (t tapeStore) List(ctx context.Context) iter.Seq2[string, error] {
	return iteratePages(ctx, func(last *string) ([]string, bool, error) {
		names, err := queryRows(ctx, t.database, pgx.RowTo[string],
			`SELECT name FROM @.tapes WHERE name > coalesce($1, '') ORDER BY name LIMIT $2`, last, pageRows)
		return names, len(names) == pageRows, err
	})
}

func (t tapeStore) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	entries, err := tape.Prepare(entries)
	if err != nil || len(entries) == 0 {
		return err
	}
	var kinds, dates []string
	var labels, payloads, metas [][]byte
	for _, e := range entries {
		var nameHash []byte
		if e.Kind == tape.KindAnchor || e.Kind == tape.KindEvent {
			nameHash = hashName(e.Name())
		}
		kinds, dates = append(kinds, string(e.Kind)), append(dates, e.Date)
		labels, payloads, metas = append(labels, nameHash), append(payloads, e.Payload), append(metas, e.Meta)
	}
	_, err = t.executeWrite(ctx, `SELECT * FROM @.append_entries($1, $2, $3, $4, $5, $6, $7, $8)`, name, kinds, labels, payloads, metas, dates)
	return err
}

// hashName returns the value of the label column for an anchor or event name.
func hashName(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

// Read finds the start and filters by kind in the database. It matches text in Go, so that case folding is the
// same as in every other store.
func (t tapeStore) Read(ctx context.Context, name string, q tape.Query) iter.Seq2[tape.Entry, error] {
	rows := iteratePages(ctx, func(last *pageRow) ([]pageRow, bool, error) {
		page, err := t.readPage(ctx, name, q, last)
		return page, len(page) > 0 && page[len(page)-1].continuesTo > 0, err
	})
	return q.Filter(func(yield func(tape.Entry, error) bool) {
		for row, err := range rows {
			if !yield(row.Entry, err) {
				return
			}
		}
	})
}

// A pageRow is a value of the SQL type page_row.
type pageRow struct {
	tape.Entry
	tapeID, continuesTo int64
}

func scanPageRow(row pgx.CollectableRow) (r pageRow, err error) {
	err = row.Scan(&r.tapeID, &r.ID, (*string)(&r.Kind), (*[]byte)(&r.Payload), (*[]byte)(&r.Meta), &r.Date, &r.continuesTo)
	return r, err
}

// readPage returns the page after last, or the first page if last is nil.
func (t tapeStore) readPage(ctx context.Context, name string, q tape.Query, last *pageRow) (page []pageRow, err error) {
	var kinds []string
	for _, kind := range q.Kinds {
		kinds = append(kinds, string(kind))
	}
	rowLimit := pageRows
	if q.Limit > 0 && q.Text == "" && q.Since == "" && q.Until == "" { // Every row will match.
		rowLimit = min(rowLimit, q.Limit)
	}
	if last != nil {
		page, err = queryRows(ctx, t.database, scanPageRow, `SELECT * FROM @.read_page($1, $2, $3, $4, $5, $6)`,
			last.tapeID, last.ID+1, last.continuesTo, kinds, rowLimit, pageBytes)
	} else {
		var anchor []byte
		if q.FromAnchor != "" {
			anchor = hashName(q.FromAnchor)
		}
		var carryOverHashes [][]byte
		for _, name := range q.CarryOverEvents {
			carryOverHashes = append(carryOverHashes, hashName(name))
		}
		page, err = queryRows(ctx, t.database, scanPageRow, `SELECT * FROM @.read_tape($1, $2, $3, $4, $5, $6, $7)`,
			name, q.FromLastAnchor, anchor, carryOverHashes, kinds, rowLimit, pageBytes)
	}
	switch getSQLState(err) {
	case codeNoAnchor:
		err = fmt.Errorf("%w: %s", tape.ErrNoAnchor, q.FromAnchor)
	case codeReset:
		err = tape.ErrReset
	}
	return page, err
}

// Sync is a no-op, because Append commits before it returns.
func (tapeStore) Sync(context.Context, string) error { return nil }

// Reset archives a tape by renaming it.
func (t tapeStore) Reset(ctx context.Context, name string, archive bool) (location string, err error) {
	if archive {
		location = tape.ArchiveName(name, time.Now())
	}
	o, err := t.executeWrite(ctx, `SELECT * FROM @.reset_tape($1, $2, $3, $4)`, name, location)
	if err != nil || o.status == statusEmpty {
		return "", err
	}
	return location, nil
}
