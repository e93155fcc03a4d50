// Package sqlite stores tapes in one SQLite database. It can open and extend a database of Python Bub's
// bub-tapestore-sqlite, which stays usable by that package.
package sqlite

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Config holds the database's settings.
//
//bub:section tapestore-sqlite var=sqlite
type Config struct {
	// Path is the database file. The default is tapes.sqlite3 in the home directory.
	Path string
	// BusyTimeoutMs is how long a write waits for another process's write lock, in milliseconds.
	BusyTimeoutMs int `default:"5000"`
	// JournalMode is WAL, DELETE, TRUNCATE, PERSIST, MEMORY or OFF. With the last two, a crash can corrupt the database.
	JournalMode string `default:"WAL"`
	// Synchronous is NORMAL, FULL, EXTRA or OFF. With OFF, a power failure can corrupt the database.
	Synchronous string `default:"NORMAL"`
	// EmbeddingModel is accepted and not used: search is by text.
	EmbeddingModel string
}

// Validate rejects the values that SQLite would silently ignore.
func (c Config) Validate() error {
	if c.BusyTimeoutMs < 0 {
		return bub.Errorf(bub.ErrorConfig, "busy_timeout_ms is %d: use 0 or more", c.BusyTimeoutMs)
	}
	if err := validateEnum("journal_mode", c.JournalMode, "WAL", "DELETE", "TRUNCATE", "PERSIST", "MEMORY", "OFF"); err != nil {
		return err
	}
	return validateEnum("synchronous", c.Synchronous, "NORMAL", "FULL", "EXTRA", "OFF")
}

func validateEnum(setting, value string, allowed ...string) error {
	if !slices.Contains(allowed, strings.ToUpper(value)) {
		return bub.Errorf(bub.ErrorConfig, "%s is %q: use one of %s", setting, value, strings.Join(allowed, ", "))
	}
	return nil
}

// Plugin provides the store.
type Plugin struct {
	cfg  Config
	host bub.Host
}

// New returns the plugin.
func New(cfg Config, host bub.Host) *Plugin { return &Plugin{cfg, host} }

// ProvideTapeStore opens the database, and creates the file and the schema if needed.
func (p *Plugin) ProvideTapeStore(ctx context.Context) (tape.Store, error) {
	if err := p.cfg.Validate(); err != nil {
		return nil, err
	}
	path, err := p.resolveDatabasePath()
	if err != nil {
		return nil, bub.Errorf(bub.ErrorConfig, "cannot find the database %s: %w", p.cfg.Path, err)
	}
	s := &store{path: path}
	if err := s.openDatabase(context.WithoutCancel(ctx), p.cfg); err != nil {
		return nil, s.wrapError("open the tapes", err)
	}
	return s, nil
}

func (p *Plugin) resolveDatabasePath() (string, error) {
	if p.cfg.Path == "" {
		return filepath.Join(p.host.Home(), "tapes.sqlite3"), nil
	}
	path, err := settings.ExpandHome(p.cfg.Path, p.host.Settings().Getenv)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
