// Package ledger provides a tape store that needs closing.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Plugin provides the store.
type Plugin struct{ home string }

// New returns the plugin. It does no I/O, because it also runs for --help.
func New(host bub.Host) *Plugin { return &Plugin{host.Home()} }

// ProvideTapeStore is called on first use. The kernel closes the store at exit.
func (p *Plugin) ProvideTapeStore() (tape.Store, error) {
	if err := os.MkdirAll(p.home, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(p.home, "ledger.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &store{file: file}, nil
}

// A store keeps tapes in memory, and logs every entry to a file.
type store struct {
	tape.Memory
	file *os.File
}

func (s *store) Append(ctx context.Context, name string, entries ...tape.Entry) error {
	for _, e := range entries {
		if _, err := fmt.Fprintln(s.file, name, e.Kind, e.Name()); err != nil {
			return err
		}
	}
	return s.Memory.Append(ctx, name, entries...)
}

func (s *store) Close() error {
	_, err := fmt.Fprintln(s.file, "closed")
	return errors.Join(err, s.file.Close())
}
