package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/bubgen/bubgen/runtime/tape"
)

// Reads are paginated, so that a slow consumer holds no connection and no lock.
const (
	pageRows  = 512
	pageBytes = 1 << 20
)

const (
	hasEntries    = `EXISTS (SELECT 1 FROM tape_entries WHERE tape_id = tapes.id)`
	selectEntries = `SELECT id, kind, payload_json, meta_json, entry_date FROM tape_entries `
)

func (s *store) List(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for from := ""; ; {
			names, err := s.listNamesPage(ctx, from)
			if err != nil {
				yield("", s.wrapError("list the tapes", err))
				return
			}
			for _, name := range names {
				if !yield(name, nil) {
					return
				}
			}
			if len(names) < pageRows {
				return
			}
			from = names[len(names)-1]
		}
	}
}

func (s *store) listNamesPage(ctx context.Context, after string) ([]string, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT name FROM tapes WHERE name > ? AND `+hasEntries+` ORDER BY name LIMIT ?`, after, pageRows)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var names []string
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}

func (s *store) Read(ctx context.Context, name string, q tape.Query) iter.Seq2[tape.Entry, error] {
	return q.Filter(func(yield func(tape.Entry, error) bool) {
		c := cursor{name: name, query: q}
		for {
			page, err := c.readNextPage(ctx, s.db)
			if err != nil {
				yield(tape.Entry{}, s.wrapError("read the tape", err))
				return
			}
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
			if c.nextID > c.lastID {
				return
			}
		}
	})
}

// A cursor is the state of a paginated read. It stops at the entry that was last when the read started.
type cursor struct {
	name  string
	query tape.Query

	tapeID         int64 // the tape's row ID; 0 before the first page
	nextID, lastID int64 // the inclusive range of unread entry IDs
}

// readNextPage returns the next page. The first page includes the carry-over events, and is read even if ctx is
// done, so that a cancelled turn can read its tape.
func (c *cursor) readNextPage(ctx context.Context, db *sql.DB) (page []tape.Entry, err error) {
	first := c.tapeID == 0
	if first {
		ctx = context.WithoutCancel(ctx)
	}
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // Nothing was written.
	if first {
		page, err = c.findRange(ctx, tx)
	} else {
		err = c.checkNotReset(ctx, tx)
	}
	if err != nil {
		return nil, err
	}
	rest, err := c.readPage(ctx, tx)
	return append(page, rest...), err
}

// findRange sets the cursor's tape and ID range, and returns the carry-over events.
func (c *cursor) findRange(ctx context.Context, tx *sql.Tx) ([]tape.Entry, error) {
	q := c.query
	anchor := `NULL`
	if q.FromAnchor != "" {
		anchor = `SELECT max(id) FROM tape_entries INDEXED BY idx_tape_entries_anchor_name
			WHERE tape_id = tapes.id AND kind = 'anchor' AND anchor_name = :anchor`
	} else if q.FromLastAnchor {
		anchor = `SELECT max(id) FROM tape_entries INDEXED BY idx_tape_entries_kind WHERE tape_id = tapes.id AND kind = 'anchor'`
	}
	err := tx.QueryRowContext(ctx, `
		SELECT id, coalesce((`+anchor+`), 0), coalesce((SELECT max(id) FROM tape_entries WHERE tape_id = tapes.id), 0)
		FROM tapes WHERE name = :name`, sql.Named("name", c.name), sql.Named("anchor", q.FromAnchor)).Scan(&c.tapeID, &c.nextID, &c.lastID)
	switch {
	case ignoreNoRows(err) != nil:
		return nil, err
	case c.nextID == 0 && q.FromAnchor != "":
		return nil, fmt.Errorf("%w: %s", tape.ErrNoAnchor, q.FromAnchor)
	case c.nextID == 0 || len(q.CarryOverEvents) == 0:
		return nil, nil
	}
	return tape.Collect(queryEntries(ctx, tx, selectEntries+`WHERE id IN (
		SELECT (
			SELECT max(id) FROM tape_entries INDEXED BY idx_tape_entries_event_name
			WHERE tape_id = ? AND kind = 'event' AND id < ?
			AND CASE WHEN json_valid(payload_json) THEN json_extract(payload_json, '$.name') END = +requested.value
		) FROM json_each(?) AS requested
	) ORDER BY id`, c.tapeID, c.nextID, encodeJSONArray(q.CarryOverEvents)))
}

// checkNotReset returns [tape.ErrReset] if the entry lastID no longer exists.
func (c *cursor) checkNotReset(ctx context.Context, tx *sql.Tx) error {
	err := tx.QueryRowContext(ctx, `SELECT 1 FROM tape_entries WHERE id = ?`, c.lastID).Scan(new(int))
	if errors.Is(err, sql.ErrNoRows) {
		return tape.ErrReset
	}
	return err
}

// readPage reads one page from c.nextID, and advances c.nextID past it.
func (c *cursor) readPage(ctx context.Context, tx *sql.Tx) ([]tape.Entry, error) {
	index, kind := `INDEXED BY idx_tape_entries_order`, ``
	args := []any{c.tapeID, c.nextID, c.lastID}
	if len(c.query.Kinds) == 1 {
		index, kind = `INDEXED BY idx_tape_entries_kind`, `AND kind = ?`
		args = append(args, string(c.query.Kinds[0]))
	}
	rowLimit := pageRows
	if q := c.query; q.Limit > 0 && q.Text == "" && q.Since == "" && q.Until == "" && len(q.Kinds) <= 1 { // Every row will match.
		rowLimit = min(rowLimit, q.Limit)
	}
	var page []tape.Entry
	var size int
	for e, err := range queryEntries(ctx, tx, selectEntries+index+` WHERE tape_id = ? AND id BETWEEN ? AND ? `+kind+` ORDER BY id`, args...) {
		if err != nil {
			return nil, err
		}
		page, size = append(page, e), size+len(e.Payload)+len(e.Meta)
		if len(page) == rowLimit || size >= pageBytes {
			c.nextID = e.ID + 1
			return page, nil
		}
	}
	c.nextID = c.lastID + 1
	return page, nil
}

func queryEntries(ctx context.Context, tx *sql.Tx, query string, args ...any) iter.Seq2[tape.Entry, error] {
	return func(yield func(tape.Entry, error) bool) {
		rows, err := tx.QueryContext(ctx, query, args...)
		if err != nil {
			yield(tape.Entry{}, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var e tape.Entry
			var payload, meta []byte
			err := rows.Scan(&e.ID, &e.Kind, &payload, &meta, &e.Date)
			e.Payload, e.Meta = toJSONObject(payload), toJSONObject(meta)
			if !yield(e, err) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(tape.Entry{}, err)
		}
	}
}

// toJSONObject returns value if it is a JSON object and {} otherwise, as the Python package does.
func toJSONObject(value []byte) json.RawMessage {
	if !tape.IsObject(value) {
		return json.RawMessage("{}")
	}
	return value
}

func encodeJSONArray(texts []string) string {
	data, _ := json.Marshal(texts) // Strings always marshal.
	return string(data)
}
