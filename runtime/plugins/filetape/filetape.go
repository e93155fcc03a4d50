// Package filetape stores each tape as a JSON Lines file in the agent's home. The format is Python Bub's, and
// either program can append to the other's files.
package filetape

import (
	"log/slog"
	"path/filepath"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Plugin provides the store.
type Plugin struct{ store *store }

// New returns the plugin, which stores tapes in the directory "tapes" of the home.
func New(host bub.Host, log *slog.Logger) *Plugin {
	return &Plugin{&store{dir: filepath.Join(host.Home(), "tapes"), log: log}}
}

// ProvideTapeStore returns the store, which keeps no file open between calls.
func (p *Plugin) ProvideTapeStore() tape.Store { return p.store }
