package kernel

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A Process is the operating system state that an agent depends on. It is passed
// explicitly so that tests can run agents in parallel. Every field must be set.
type Process struct {
	// Environ holds the variables, as from [os.Environ].
	Environ []string
	// Dir is the current directory, and the default workspace.
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Now gives the timestamps of tapes and records. Timers use the real clock.
	Now func() time.Time
}

func (p Process) getenv(name string) string {
	for _, variable := range slices.Backward(p.Environ) {
		key, value, _ := strings.Cut(variable, "=")
		if key == name || (runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
			return value
		}
	}
	return ""
}

// resolvePath makes path absolute, and expands a leading ~ if the user has a home directory.
func (p Process) resolvePath(path string) string {
	path, _ = settings.ExpandHome(path, p.getenv)
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Dir, path)
}

func (p Process) resolveHome(brand bub.Brand) (string, error) {
	if home := p.getenv(brand.Var("HOME")); home != "" {
		return p.resolvePath(home), nil
	}
	if home := settings.UserHome(p.getenv); home != "" {
		return filepath.Join(p.resolvePath(home), "."+brand.Namespace), nil
	}
	return "", fmt.Errorf("this user has no home directory; set %s to a directory for the agent's files", brand.Var("HOME"))
}
