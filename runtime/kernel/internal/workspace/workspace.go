// Package workspace resolves the directory that a turn runs in, carries it in
// the turn's context, and finds its skills.
package workspace

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/bubgen/bubgen/runtime/skill"
)

// Resolve returns dir with its symbolic links resolved. dir must be the absolute path of a directory.
func Resolve(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("invalid workspace: %s is not an absolute path", dir)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", fmt.Errorf("invalid workspace: %w", err)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", fmt.Errorf("invalid workspace: %s is not a directory", dir)
	}
	return resolved, nil
}

type contextKey struct{}

// NewContext returns a context whose sessions belong to the workspace dir. An empty dir selects the process's workspace.
func NewContext(ctx context.Context, dir string) context.Context {
	if FromContext(ctx) == dir {
		return ctx
	}
	return context.WithValue(ctx, contextKey{}, dir)
}

// FromContext returns the dir that was passed to [NewContext], or "".
func FromContext(ctx context.Context) string {
	dir, _ := ctx.Value(contextKey{}).(string)
	return dir
}

// Catalogs caches one skill catalog per workspace.
type Catalogs struct {
	Packed         []skill.Skill
	PreferPacked   bool
	Home, UserHome string
	Log            *slog.Logger

	byDir sync.Map
}

// Get returns the catalog of the workspace dir.
func (c *Catalogs) Get(dir string) *skill.Catalog {
	catalog, ok := c.byDir.Load(dir)
	if !ok {
		created := skill.NewCatalog(dir, c.UserHome)
		created.Packed, created.PreferPacked, created.Home, created.Log = c.Packed, c.PreferPacked, c.Home, c.Log
		catalog, _ = c.byDir.LoadOrStore(dir, created)
	}
	return catalog.(*skill.Catalog)
}
