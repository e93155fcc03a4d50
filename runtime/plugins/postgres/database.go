package postgres

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	connectTimeout = 10 * time.Second
	// cancelTimeout is how long a call continues after its context is done, so that a cancelled turn can still
	// store its outcome.
	cancelTimeout = 2 * time.Second

	// Reads are paginated, so that a slow consumer holds no connection.
	pageRows  = 4096
	pageBytes = 4 << 20
)

// A database is the connection pool and lease state that both stores share.
type database struct {
	cfg    Config
	log    *slog.Logger
	pool   *pgxpool.Pool
	schema string // quoted
	leases leaseRenewer

	migrationMu sync.Mutex
	migrated    atomic.Bool
	// hasWritten is set after the first successful write, which proves that the settings are valid.
	hasWritten atomic.Bool
}

func newDatabase(cfg Config, brand bub.Brand, log *slog.Logger) (*database, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if !cfg.URL.IsSet() {
		return nil, bub.Errorf(bub.ErrorConfig, "postgres.url is not set: set %s to %s", brand.Var("POSTGRES_URL"), urlTemplate)
	}
	options, err := pgxpool.ParseConfig(cfg.URL.Reveal())
	if err != nil { // err contains the URL, so it is not wrapped.
		return nil, bub.Errorf(bub.ErrorConfig,
			"postgres.url cannot be used: write it as %s, with %%-escapes for special characters, and check its options", urlTemplate)
	}
	options.MaxConns = int32(cfg.MaxConnections)
	// A ping and a prepare would each cost a round trip. A dead connection costs a retry instead.
	options.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	conn := options.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], brand.Name)
	conn.RuntimeParams["client_encoding"] = "UTF8"

	pool, err := pgxpool.NewWithConfig(context.Background(), options)
	if err != nil {
		return nil, toUserError(err)
	}
	db := &database{cfg: cfg, log: log, pool: pool, schema: pgx.Identifier{cfg.Schema}.Sanitize()}
	db.leases.db = db
	return db, nil
}

// Close releases the leases that are still held, and closes the connections.
func (db *database) Close() error {
	db.leases.releaseAll()
	db.pool.Close()
	return nil
}

// expandSchema replaces each "@" in statement with the quoted schema name.
func (db *database) expandSchema(statement string) string {
	return strings.ReplaceAll(statement, "@", db.schema)
}

// callWithRetry calls attempt, which must be idempotent, until it succeeds, fails permanently, or Config.Timeout
// expires.
func (db *database) callWithRetry(ctx context.Context, attempt func(context.Context) error) error {
	attemptCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), db.cfg.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelTimeout, cancel) })()

	retryBackoff := backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, MaxInterval: 500 * time.Millisecond,
		Multiplier: 2, RandomizationFactor: 0.5,
	}
	for {
		err := db.migrateSchema(attemptCtx)
		if err == nil {
			err = attempt(attemptCtx)
		}
		if err == nil {
			return nil
		}
		// If the server has never been reached, a wrong URL is more likely than a restart, so fail at once.
		if !isTransientError(err) && !db.isConnectionRejected(err) || isUnreachableError(err) && !db.migrated.Load() {
			return toUserError(err)
		}
		db.handleRetryableError("retrying database call", err)
		select {
		case <-time.After(retryBackoff.NextBackOff()):
		case <-attemptCtx.Done():
			return cmp.Or(context.Cause(ctx), error(&bub.Error{Kind: bub.ErrorTemporary, Err: toUserError(err)}))
		}
	}
}

// isConnectionRejected reports whether err is a configuration error from a server that has accepted a write
// before. That is transient during a failover or a password rotation.
func (db *database) isConnectionRejected(err error) bool {
	return db.hasWritten.Load() && bub.KindOf(toUserError(err)) == bub.ErrorConfig
}

// handleRetryableError logs message and err. If the connection is dead or leads to a former primary, it resets the
// pool, because each idle connection would fail another attempt.
func (db *database) handleRetryableError(message string, err error) {
	db.log.Debug(message, "error", toUserError(err))
	if isDisconnectError(err) && !errors.Is(err, context.Canceled) || db.isConnectionRejected(err) {
		db.pool.Reset()
	}
}

// queryRows runs a read-only or idempotent statement with retries, and returns its rows.
func queryRows[T any](ctx context.Context, db *database, scan pgx.RowToFunc[T], statement string, args ...any) (results []T, err error) {
	err = db.callWithRetry(ctx, func(ctx context.Context) error {
		rows, _ := db.pool.Query(ctx, db.expandSchema(statement), args...) // CollectRows returns the error.
		results, err = pgx.CollectRows(rows, scan)
		return err
	})
	return results, err
}

// iteratePages yields the items of successive pages. readPage receives the last item of the previous page, or nil,
// and reports whether more pages may follow.
func iteratePages[T any](ctx context.Context, readPage func(last *T) (page []T, more bool, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last *T
		for {
			page, more, err := readPage(last)
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			if more {
				last, err = new(page[len(page)-1]), context.Cause(ctx)
			}
			if err != nil {
				yield(*new(T), err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}
