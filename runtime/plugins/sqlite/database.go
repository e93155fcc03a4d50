package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
)

//go:embed schema.sql
var schema string

const (
	// schemaVersion is the user_version that schema sets. Python leaves it at 0.
	schemaVersion  = 1
	maxConnections = 4
)

func (s *store) openDatabase(ctx context.Context, cfg Config) error {
	if err := ensurePrivateFile(s.path); err != nil {
		return err
	}
	// SQLite creates its log next to the target of a symbolic link.
	path, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return err
	}
	if strings.EqualFold(cfg.JournalMode, "WAL") && strings.EqualFold(cfg.Synchronous, "NORMAL") {
		s.unsyncedWALPath = path + "-wal"
	}
	if s.db, err = sql.Open("sqlite", buildDataSourceName(path, cfg)); err != nil {
		return err
	}
	s.db.SetMaxOpenConns(maxConnections)
	s.db.SetMaxIdleConns(maxConnections)

	// SQLite does not wait for the lock that a change of journal mode takes.
	deadline := time.Now().Add(time.Duration(cfg.BusyTimeoutMs) * time.Millisecond)
	for err = s.migrateSchema(ctx); getResultCode(err) == codes.SQLITE_BUSY && time.Now().Before(deadline); err = s.migrateSchema(ctx) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// ensurePrivateFile creates the file at path with mode 0600, or sets that mode on a world-readable one. SQLite
// copies the mode to its other files. An existing file is never opened, because closing it would release this
// process's POSIX locks on it.
func ensurePrivateFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		// The Python package creates it world-readable.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
			_ = os.Chmod(path, 0o600) // This fails, harmlessly, unless this user owns the file.
		}
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

func buildDataSourceName(path string, cfg Config) string {
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", cfg.BusyTimeoutMs),
		fmt.Sprintf("journal_mode(%s)", cfg.JournalMode),
		fmt.Sprintf("synchronous(%s)", cfg.Synchronous),
		"foreign_keys(ON)",
	}}
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/") // A file URL also needs the slash before a drive letter.
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String()
}

func (s *store) migrateSchema(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil || version == schemaVersion {
		return err
	}
	if version > schemaVersion {
		return bub.Errorf(bub.ErrorConfig, "a newer release wrote it (user_version %d, supported up to %d): upgrade this program", version, schemaVersion)
	}
	return s.withWriteTransaction(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, schema)
		return err
	})
}

// withWriteTransaction runs f in a transaction that holds the database's write lock.
func (s *store) withWriteTransaction(ctx context.Context, f func(context.Context, *sql.Tx) error) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := record.CheckLease(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := f(ctx, tx); err != nil {
		_ = tx.Rollback() // After some failures, SQLite has already rolled back.
		return err
	}
	return tx.Commit()
}

// wrapError adds action, the path, an error kind and a fix hint to err. It returns nil if err is nil.
func (s *store) wrapError(action string, err error) error {
	if err == nil {
		return nil
	}
	kind, hint := bub.KindOf(err), ""
	switch code := getResultCode(err); {
	case code == codes.SQLITE_BUSY:
		kind, hint = bub.ErrorTemporary, ": another process is writing; try again, or raise tapestore-sqlite.busy_timeout_ms"
	case code == codes.SQLITE_FULL:
		kind, hint = bub.ErrorTemporary, ": free disk space and try again"
	case code == codes.SQLITE_NOTADB:
		kind, hint = bub.ErrorConfig, ": check tapestore-sqlite.path"
	case code == codes.SQLITE_READONLY, code == codes.SQLITE_CANTOPEN, errors.Is(err, fs.ErrPermission):
		kind, hint = bub.ErrorConfig, ": the file and its directory must be writable by this user"
	}
	return bub.Errorf(kind, "cannot %s in %s: %w%s", action, s.path, err, hint)
}

// getResultCode returns the primary result code of an SQLite error, and 0 for any other error.
func getResultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}
