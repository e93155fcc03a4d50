package settings

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// dotenv is the workspace's .env file, as read when the settings were loaded.
//
// A cloned repository can contain a .env that redirects the user's API key to another host. The file therefore
// takes effect only after the user has approved its content at its path.
type dotenv struct {
	path, text string
	approved   bool
	vars       map[string]string // nil unless approved
	err        error
	// readErr is the error from reading the file, if any.
	readErr error
}

// An EnvFile describes the workspace's .env file, for the approval prompt.
type EnvFile struct {
	Path string
	// Names are the variables that the file sets, in file order.
	Names []string
	// Approved reports whether the file's current content is approved.
	Approved bool
	// Blocking reports whether the file is unapproved and sets a variable with the brand's prefix. [Store.Err]
	// then returns an error.
	Blocking bool
}

// EnvFile describes the workspace's .env, if there is one.
func (s *Store) EnvFile() (EnvFile, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	d := s.dotenv
	return EnvFile{d.path, listEnvNames(d.text), d.approved, !d.approved && d.err != nil}, d.text != ""
}

// Trust records approval of the .env content that was loaded, and resolves every bound field again. Plugins that
// received a copy of their Config do not see the new values.
func (s *Store) Trust() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.dotenv
	if d.text == "" {
		return cmp.Or(d.readErr, fmt.Errorf("nothing to approve: %s is missing or empty", d.path))
	}
	if s.markApproved(&d); d.err != nil {
		return d.err
	}
	if err := (FileApproval{s.opts.Home, d.path, d.text}).Save(); err != nil {
		return err
	}
	s.dotenv = d
	s.hideAPIKeys()
	for _, b := range s.bindings {
		s.resolveBinding(b)
	}
	return nil
}

func (s *Store) readDotenv() dotenv {
	d := dotenv{path: filepath.Join(s.opts.Workspace, ".env")}
	if info, err := os.Stat(d.path); err != nil || !info.Mode().IsRegular() { // .env is also a common name for a Python virtual environment directory.
		return d
	}
	text, err := readSettingsFile(d.path)
	if err != nil { // An unreadable file cannot be approved and may belong to another program, so it is ignored.
		d.readErr = err
		return d
	}
	d.text = string(text)

	isApproved, reason := FileApproval{s.opts.Home, d.path, d.text}.Check()
	if isApproved {
		s.markApproved(&d)
		return d
	}
	names := listEnvNames(d.text)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(normalizeVariableName(name), s.opts.Prefix) }); i >= 0 {
		d.err = fmt.Errorf("%s sets %s but %s; review it, then run `%s config trust`", d.path, names[i], reason, s.opts.Command)
	}
	return d
}

// markApproved marks d as approved and parses its variables.
func (s *Store) markApproved(d *dotenv) {
	d.approved = true
	d.vars, d.err = parseEnv(d.path, d.text, s.process)
	delete(d.vars, s.opts.Prefix+"HOME") // Approvals are stored in the home directory, so .env must not change it.
}
