package settings

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"

	"go.yaml.in/yaml/v3"

	"github.com/bubgen/bubgen/internal/suggest"
)

// A binding is a Field together with the source of its value and the problems found while resolving it.
type binding struct {
	Field
	source   string
	errs     []error
	warnings []string
}

// A sourceValue is the value that one source gives a setting.
type sourceValue struct {
	source string
	value  any
	node   *yaml.Node // the YAML node, if the source is config.yml
}

// Bind sets each field from the highest-priority source that has a value. An invalid value is reported by
// [Store.Err], and the field keeps the manifest's value or its default.
func (s *Store) Bind(fields ...Field) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range fields {
		b := &binding{Field: f}
		s.bindings = append(s.bindings, b)
		s.resolveBinding(b)
	}
}

func (s *Store) resolveBinding(b *binding) {
	b.source, b.errs, b.warnings = "default", nil, nil
	var err error
	if baked, ok := s.opts.Baked[b.Key]; ok {
		b.source, err = "manifest", b.SetJSON(baked)
	} else if b.Default != "" {
		err = b.SetText(b.Default)
	}
	if err != nil {
		b.errs = append(b.errs, fmt.Errorf("invalid built-in value of %s: %w", b.Key, err))
	}

	variable := s.opts.Prefix + b.VariableName()
	values := s.listSourceValues(b.Field, variable)
	switch {
	case len(values) == 0:
	case s.Locked(b.Key):
		b.warnings = append(b.warnings, fmt.Sprintf("%s: %v, so this value is ignored; remove it", values[0].source, s.newLockedError(b.Key)))
	default:
		s.applySourceValue(b, values[0])
	}

	s.secrets.collectSecrets(b.getTarget())
	if containsSecret(b.getTarget().Type()) {
		s.secrets.hideVariable(variable)
	}
	for _, candidate := range values { // A secret must be masked even if another source overrides it.
		scratch := b.cloneUnbound()
		scratch.Schema = "" // It must be masked even if it violates a constraint.
		scratch.setValue(&decoder{allowUnknownKeys: true}, candidate.value)
		var found secretSet
		found.collectSecrets(scratch.getTarget())
		s.secrets.addValues(found.values...)
		if candidate.node != nil && found.values != nil {
			s.makeConfigPrivate()
		}
	}
}

// makeConfigPrivate removes group and other permissions from config.yml if it is world-readable, as Python Bub
// creates it.
func (s *Store) makeConfigPrivate() {
	if info, err := os.Stat(s.Path()); err == nil && info.Mode()&0o004 != 0 && runtime.GOOS != "windows" {
		_ = os.Chmod(s.Path(), info.Mode()&^0o077) // This fails for another user's file or a read-only mount, which is still usable.
	}
}

// listSourceValues returns the values that the environment, .env and config.yml give f, highest priority first.
func (s *Store) listSourceValues(f Field, variable string) []sourceValue {
	var values []sourceValue
	if text := s.process[variable]; text != "" {
		values = append(values, sourceValue{source: variable, value: f.parseText(text)})
	}
	if text := s.dotenv.vars[variable]; text != "" {
		values = append(values, sourceValue{source: variable + " in " + s.dotenv.path, value: f.parseText(text)})
	}
	if len(values) > 0 && (values[0].value == "null" || values[0].value == nil) {
		return nil // A variable set to null overrides config.yml and restores the default.
	}
	if node := lookupKey(s.file, f.Key); node != nil {
		if value := convertYAML(node); value != nil {
			values = append(values, sourceValue{s.formatPosition(node), value, node})
		}
	}
	return values
}

// applySourceValue decodes candidate into b, or records the errors in b.errs.
func (s *Store) applySourceValue(b *binding, candidate sourceValue) {
	d := decoder{allowUnknownKeys: candidate.node != nil}
	b.setValue(&d, candidate.value)
	if len(d.errs) == 0 {
		b.source = candidate.source
	}
	locateError := func(e *Error) error {
		source := candidate.source
		if candidate.node != nil {
			source = s.formatPosition(findDeepestNode(candidate.node, e.Path))
		}
		return fmt.Errorf("%s: %w", source, e.prependKey(b.Key))
	}
	for _, e := range d.errs {
		b.errs = append(b.errs, locateError(e))
	}
	for _, e := range d.unknown {
		b.warnings = append(b.warnings, locateError(e).Error())
	}
}

// Override sets the bound setting key to value, which comes from the named flag and has environment variable
// syntax.
func (s *Store) Override(key, value, flag string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, rest := s.findBinding(key)
	switch {
	case b == nil || rest != "":
		return s.newUnknownKeyError(key)
	case s.Locked(key):
		return fmt.Errorf("%w; remove %s", s.newLockedError(key), flag)
	}
	overridden := binding{Field: b.Field}
	s.applySourceValue(&overridden, sourceValue{source: flag, value: b.parseText(value)})
	if len(overridden.errs) == 0 {
		*b = overridden
		s.secrets.collectSecrets(b.getTarget())
	}
	return errors.Join(overridden.errs...)
}

// cloneUnbound returns a copy of f whose Value points to a new zero value.
func (f Field) cloneUnbound() Field {
	f.Value = reflect.New(f.getTarget().Type()).Interface()
	return f
}

func (s *Store) newUnknownKeyError(key string) error {
	if match, ok := suggest.FindClosestMatch(key, s.listNamesWithPrefix("")); ok {
		return fmt.Errorf("unknown setting %q; did you mean %s?", key, match)
	}
	return fmt.Errorf("unknown setting %q; `%s config` lists them", key, s.opts.Command)
}
