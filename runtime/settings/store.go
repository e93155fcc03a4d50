package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Options specifies the sources of an agent's settings.
type Options struct {
	// Command is the binary's name, for messages.
	Command string
	// Prefix starts the name of each of the brand's variables, such as "ACME_BOT_".
	Prefix string
	// Home is the directory of config.yml, and Workspace the directory of .env. Neither has to exist.
	Home, Workspace string
	// Environ is the process's environment, as from [os.Environ].
	Environ []string
	// Baked holds the manifest's settings, each as JSON under its full name.
	Baked map[string]string
	// Locked lists the settings that always have the manifest's value or their default.
	Locked []string
}

// A Store holds an agent's settings and its environment. It is safe for concurrent use.
type Store struct {
	opts Options

	mu       sync.RWMutex
	process  map[string]string
	dotenv   dotenv
	file     *yaml.Node // the root mapping of config.yml, or nil if it is unreadable
	fileErr  error
	bindings []*binding
	secrets  secretSet
	finders  []func() error // the callbacks of HideLater; each runs once
	batch    *[]change      // nil outside a batch
}

// Load reads config.yml and .env. It never fails, so that help and onboarding work with invalid settings. Call
// [Store.Bind], then [Store.Err] to get the errors.
func Load(opts Options) *Store {
	s := &Store{opts: opts, process: make(map[string]string, len(opts.Environ))}
	for _, entry := range opts.Environ {
		name, value, _ := strings.Cut(entry, "=")
		s.process[normalizeVariableName(name)] = value
	}
	if doc, _, err := readConfig(s.Path()); err != nil {
		s.fileErr = err
	} else {
		s.file = doc.Content[0]
	}
	s.dotenv = s.readDotenv()
	s.hideAPIKeys()
	return s
}

// normalizeVariableName returns name in upper case on Windows, where variable names are case-insensitive.
func normalizeVariableName(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Path returns the path of config.yml.
func (s *Store) Path() string { return filepath.Join(s.opts.Home, "config.yml") }

// Locked reports whether the manifest forbids changing a setting.
func (s *Store) Locked(key string) bool {
	return slices.ContainsFunc(s.opts.Locked, func(locked string) bool {
		_, within := cutKey(key, locked)
		return within
	})
}

// cutKey reports whether key equals parent or is nested in it, and returns the remainder of key.
func cutKey(key, parent string) (rest string, within bool) {
	rest, ok := strings.CutPrefix(key, parent)
	if !ok || rest == "" {
		return "", ok
	}
	return strings.CutPrefix(rest, ".")
}

// Err returns the problems that must be fixed before a turn can run, one line for each, with its source and fix.
func (s *Store) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	errs := []error{s.fileErr, s.dotenv.err}
	for _, b := range s.bindings {
		errs = append(errs, b.errs...)
	}
	return errors.Join(errs...)
}

// Warnings returns a message for each ignored value that was probably meant to apply: a variable or a key in
// config.yml that is close to a setting's name, or a value for a locked setting.
func (s *Store) Warnings() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var warnings []string
	for _, b := range s.bindings {
		warnings = append(warnings, b.warnings...)
	}
	return slices.Concat(warnings, s.warnUnknownVariables(), s.warnUnknownKeys(s.file, ""))
}

// findBinding returns the binding whose key equals key or is a prefix of it, and the remainder of key.
func (s *Store) findBinding(key string) (*binding, string) {
	for _, b := range s.bindings {
		if rest, ok := cutKey(key, b.Key); ok {
			return b, rest
		}
	}
	return nil, ""
}

func (s *Store) newLockedError(key string) error {
	return fmt.Errorf("%s is locked in this build of %s", key, s.opts.Command)
}
