package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/internal/disk"
	"github.com/bubgen/bubgen/runtime/tape"
)

// A store is an open database.
type store struct {
	path string
	db   *sql.DB
	// unsyncedWALPath is the path of the write-ahead log if the settings leave commits unsynced, and otherwise
	// empty.
	unsyncedWALPath string
	// writeMu serializes this process's writers, which would otherwise poll in SQLite's busy handler.
	writeMu sync.Mutex
}

func (s *store) Scope(workspace string) string { return tape.Hash(workspace) }

func (s *store) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	entries, err := tape.Prepare(entries)
	if err != nil || len(entries) == 0 {
		return err
	}
	return s.wrapError("save the tape", s.withWriteTransaction(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var id int64
		err := tx.QueryRowContext(ctx, `SELECT id FROM tapes WHERE name = ?`, name).Scan(&id)
		if errors.Is(err, sql.ErrNoRows) {
			err = tx.QueryRowContext(ctx, `INSERT INTO tapes (name) VALUES (?) RETURNING id`, name).Scan(&id)
		}
		if err != nil {
			return err
		}
		insert, err := tx.PrepareContext(ctx, `
			INSERT INTO tape_entries (tape_id, kind, text, anchor_name, payload_json, meta_json, entry_date)
			VALUES (?, ?, nullif(?, ''), nullif(?, ''), ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, e := range entries {
			var anchor string
			if e.Kind == tape.KindAnchor {
				anchor = e.Name()
			}
			if _, err := insert.ExecContext(ctx, id, string(e.Kind), e.Text(), anchor, toValidUTF8(e.Payload), toValidUTF8(e.Meta), e.Date); err != nil {
				return err
			}
		}
		return nil
	}))
}

// toValidUTF8 replaces invalid UTF-8 in value, because Python's driver rejects a column that contains any.
func toValidUTF8(value []byte) string { return strings.ToValidUTF8(string(value), "\ufffd") }

// Sync syncs the write-ahead log directly, once for all the commits of a turn. This is safe because SQLite holds
// no lock on that file, and itself syncs the pages that it checkpoints.
func (s *store) Sync(context.Context, string) error {
	if s.unsyncedWALPath == "" {
		return nil
	}
	return s.wrapError("save the tape", disk.SyncFile(s.unsyncedWALPath))
}

// Reset archives a tape by renaming it.
func (s *store) Reset(ctx context.Context, name string, archive bool) (location string, err error) {
	err = s.withWriteTransaction(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if archive {
			err := tx.QueryRowContext(ctx, `UPDATE tapes SET name = ? WHERE name = ? AND `+hasEntries+` RETURNING name`,
				tape.ArchiveName(name, time.Now()), name).Scan(&location)
			return ignoreNoRows(err)
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM tape_entries WHERE tape_id = (SELECT id FROM tapes WHERE name = ?)`, name); err != nil {
			return err
		}
		// Embeddings can be deleted only with Python's extension, which finds them through the tape's row.
		_, err := tx.ExecContext(ctx, `
			DELETE FROM tapes WHERE name = ?
			AND NOT EXISTS (SELECT 1 FROM tape_entry_vector_index WHERE tape_id = tapes.id)`, name)
		return err
	})
	if err != nil {
		return "", s.wrapError("reset the tape", err)
	}
	return location, nil
}

func (s *store) Close() error { return s.db.Close() }

func ignoreNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}
