package stores

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/bubgen/bubgen/runtime/kernel/internal/safecall"
)

// closeTimeout bounds the Close call of one store or plugin.
const closeTimeout = 10 * time.Second

// Closers is a stack of the stores and plugins to close at exit.
type Closers struct {
	mu      sync.Mutex
	entries []namedCloser
}

type namedCloser struct {
	name   string
	closer io.Closer
}

// Add pushes closer unless it is already on the stack: one value may be a plugin and both stores.
func (c *Closers) Add(name string, closer io.Closer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !reflect.ValueOf(closer).Comparable() || !slices.ContainsFunc(c.entries, func(e namedCloser) bool { return e.closer == closer }) {
		c.entries = append(c.entries, namedCloser{name, closer})
	}
}

// CloseAll empties the stack, closing its entries in the reverse order of Add.
func (c *Closers) CloseAll() error {
	c.mu.Lock()
	entries := c.entries
	c.entries = nil
	c.mu.Unlock()

	var errs []error
	for _, e := range slices.Backward(entries) {
		if err := safecall.RunWithTimeout(context.Background(), closeTimeout, "Close", func(context.Context) error { return e.closer.Close() }); err != nil {
			errs = append(errs, fmt.Errorf("closing %s: %w", e.name, err))
		}
	}
	return errors.Join(errs...)
}
