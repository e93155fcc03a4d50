// Package postgres stores tapes, records and leases in PostgreSQL, so that any number of replicas can serve the
// same sessions.
package postgres

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Config holds the database's settings.
type Config struct {
	// URL is the connection URL: postgres://USER:PASSWORD@HOST:5432/DATABASE.
	URL bub.Secret
	// Schema is the schema that holds the tables. The default is this program's namespace.
	Schema string
	// MaxConnections bounds the connections of one process.
	MaxConnections int `default:"10"`
	// LeaseTimeout is the time after which the leases of a dead or stalled replica expire.
	LeaseTimeout time.Duration `default:"30s"`
	// Timeout is how long a read or a write is retried while the database is unavailable.
	Timeout time.Duration `default:"30s"`
}

// maxTimeout is half of the 10 minutes for which the schema retains idempotency receipts.
const maxTimeout = 5 * time.Minute

// Validate checks the numeric settings. The URL is checked when a store is first used.
func (c Config) Validate() error {
	switch {
	case c.MaxConnections < 1 || c.MaxConnections > 1000:
		return bub.Errorf(bub.ErrorConfig, "max_connections is %d: use 1 to 1000", c.MaxConnections)
	case c.LeaseTimeout < time.Second:
		return bub.Errorf(bub.ErrorConfig, "lease_timeout is %v: use 1s or more", c.LeaseTimeout)
	case c.Timeout < time.Second || c.Timeout > maxTimeout:
		return bub.Errorf(bub.ErrorConfig, "timeout is %v: use 1s to %v", c.Timeout, maxTimeout)
	}
	return nil
}

// Plugin provides both stores on one connection pool. Closing either store closes both.
type Plugin struct {
	getDatabase func() (*database, error)
}

// New returns the plugin. It connects when a store is first used.
func New(cfg Config, host bub.Host, log *slog.Logger) *Plugin {
	host.Settings().SecretVar("PGPASSWORD") // The driver reads it.
	brand := host.Brand()
	cfg.Schema = cmp.Or(cfg.Schema, brand.Namespace, brand.Name)
	return &Plugin{sync.OnceValues(func() (*database, error) { return newDatabase(cfg, brand, log) })}
}

// ProvideTapeStore returns the tape store.
func (p *Plugin) ProvideTapeStore() (tape.Store, error) {
	db, err := p.getDatabase()
	if err != nil {
		return nil, err
	}
	return tapeStore{db}, nil
}

// ProvideRecordStore returns the store of records and leases.
func (p *Plugin) ProvideRecordStore() (record.Store, error) {
	db, err := p.getDatabase()
	if err != nil {
		return nil, err
	}
	return recordStore{db}, nil
}
