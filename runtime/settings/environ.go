package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// minSecretLength is the length in bytes below which a secret is not masked in text. Local model servers accept
// keys such as "ollama" or "none", which are ordinary words.
const minSecretLength = 7

// A secretSet holds the variable names and values to withhold from output and from child processes.
type secretSet struct {
	variables map[string]bool
	values    []string // longest first, so that one that contains another is masked whole
}

func (s *secretSet) hideVariable(name string) {
	if s.variables == nil {
		s.variables = map[string]bool{}
	}
	s.variables[normalizeVariableName(name)] = true
}

// hideValue adds the secret text, and any part of it that is a secret by itself, such as the token after "Bearer".
func (s *secretSet) hideValue(text string) {
	s.hideEncodings(text)
	if scheme, token, _ := strings.Cut(text, " "); slices.Contains([]string{"basic", "bearer", "bot", "token"}, strings.ToLower(scheme)) {
		s.hideEncodings(token)
	}
	for _, credential := range Credentials("", text) {
		s.hideEncodings(credential)
	}
}

// hideEncodings adds text in its literal, URL-encoded and JSON-escaped forms.
func (s *secretSet) hideEncodings(text string) {
	if len(text) < minSecretLength || isPlaceholder(text) || slices.Contains(s.values, text) {
		return
	}
	s.addValues(text, url.QueryEscape(text))
	if strings.ContainsAny(text, "\"\\\n\t<>&") {
		quoted, _ := json.Marshal(text) // A string always marshals.
		s.addValues(string(quoted[1 : len(quoted)-1]))
	}
}

func (s *secretSet) addValues(values ...string) {
	s.values = append(s.values, values...)
	slices.SortFunc(s.values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.values = slices.Compact(s.values)
}

// hideNestedCredentials adds the credentials in every string of value, which is a result of [toPlainValue].
func (s *secretSet) hideNestedCredentials(value any) {
	switch value := value.(type) {
	case string:
		for _, credential := range Credentials("", value) {
			s.hideValue(credential)
		}
	case []any:
		var words []string
		for _, item := range value {
			s.hideNestedCredentials(item)
			if word, ok := item.(string); ok {
				words = append(words, word)
			}
		}
		if slices.ContainsFunc(words, isFlag) { // Only an argument list is parsed; elsewhere "token:read" is not a credential.
			for _, credential := range ArgumentCredentials(words) {
				s.hideValue(credential)
			}
		}
	case map[string]any:
		for _, item := range value {
			s.hideNestedCredentials(item)
		}
	}
}

// collectSecrets adds the secrets in the setting value v.
func (s *secretSet) collectSecrets(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		s.hideNestedCredentials(v.String())
	case reflect.Struct, reflect.Map, reflect.Slice, reflect.Array, reflect.Pointer, reflect.Interface:
		s.hideNestedCredentials(toPlainValue(v, false, func(secret Secret) string {
			s.hideValue(secret.Reveal())
			return ""
		}))
	}
}

func (s *secretSet) redactText(text string) string {
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, Masked)
	}
	return text
}

// hideAPIKeys hides every PREFIX_*_API_KEY variable, and the credentials in the brand's other variables, even if
// no plugin reads them.
func (s *Store) hideAPIKeys() {
	for _, vars := range []map[string]string{s.process, s.dotenv.vars} {
		for name, value := range vars {
			switch {
			case !strings.HasPrefix(name, s.opts.Prefix):
			case strings.HasSuffix(name, "_API_KEY"):
				s.secrets.hideVariable(name)
				s.secrets.hideValue(strings.TrimSpace(value))
			default:
				s.secrets.hideNestedCredentials(value)
			}
		}
	}
}

// Getenv returns a variable of the process or of an approved .env.
func (s *Store) Getenv(name string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.lookupVariable(name)
}

func (s *Store) lookupVariable(name string) string {
	return cmp.Or(s.process[normalizeVariableName(name)], s.dotenv.vars[normalizeVariableName(name)])
}

// SecretVar returns the variable name as a Secret. Afterwards Redact masks its value and Environ omits it.
func (s *Store) SecretVar(name string) Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	value := strings.TrimSpace(s.lookupVariable(name))
	s.secrets.hideVariable(name)
	s.secrets.hideValue(value)
	return NewSecret(value)
}

// Hide registers secrets that come from no setting or variable, such as the tokens in a file. Afterwards Redact
// masks them and Environ omits variables that contain them.
func (s *Store) Hide(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		s.secrets.hideValue(strings.TrimSpace(text))
	}
}

// HideLater registers find to run once, before the next call of Redact or Environ returns. find typically reads a
// file and calls Hide or SecretVar. It must not log, because logging calls Redact.
func (s *Store) HideLater(find func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finders = append(s.finders, sync.OnceValue(func() (err error) {
		defer func() {
			if v := recover(); v != nil { // Reporting the panic would call Redact, which would panic again.
				err = fmt.Errorf("HideLater callback failed: panic: %v\n%s", v, debug.Stack())
			}
		}()
		find()
		return nil
	}))
}

// FindSecrets runs the callbacks registered with [Store.HideLater]. If it returns an error, some secrets may be
// unregistered.
func (s *Store) FindSecrets() (err error) {
	s.mu.RLock()
	finders := s.finders
	s.mu.RUnlock()
	for _, find := range finders {
		err = cmp.Or(err, find())
	}
	return err
}

// Environ returns the environment for a child process: the process environment plus an approved .env, without
// secret variables and without any variable that contains a secret. It never returns nil, which os/exec would
// treat as the whole process environment.
func (s *Store) Environ() []string {
	_ = s.FindSecrets() // The kernel reports this error by failing every turn.
	s.mu.RLock()
	defer s.mu.RUnlock()
	environ := append(make([]string, 0, len(s.opts.Environ)), s.opts.Environ...)
	for _, name := range slices.Sorted(maps.Keys(s.dotenv.vars)) {
		if s.process[name] == "" {
			environ = append(environ, name+"="+s.dotenv.vars[name])
		}
	}
	return slices.DeleteFunc(environ, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		// A weak password can be a substring of PATH or HOME, which every child process needs.
		return s.secrets.variables[normalizeVariableName(name)] || slices.ContainsFunc(s.secrets.values, func(secret string) bool {
			return value == secret || strings.Contains(value, secret) && !filepath.IsAbs(value)
		})
	})
}

// Redact masks every known secret in text.
func (s *Store) Redact(text string) string {
	_ = s.FindSecrets()
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.secrets.redactText(text)
}
