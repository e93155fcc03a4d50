// Package credential masks the user's credentials, as opposed to the agent's own secrets, in the results of tools.
package credential

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/internal/child"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/settings"
)

// minMaskedLength is the length in bytes below which a credential is not masked, because it may be an ordinary word.
const minMaskedLength = 8

// minUserTokenLength is the length in bytes from which the user name in a remote's URL is treated as a token.
const minUserTokenLength = 32

// A Masker masks registered credentials. The zero value has none.
type Masker struct{ credentials []string }

// AddVariables registers the credentials among variables, which are NAME=VALUE entries.
func (m *Masker) AddVariables(variables ...string) {
	for _, entry := range variables {
		if name, value, _ := strings.Cut(entry, "="); child.IsCredentialVariable(name, value) {
			m.credentials = append(append(m.credentials, value), settings.Credentials("", value)...)
		}
	}
	m.normalizeCredentials()
}

// AddGitConfig registers the credentials in the remote URLs and HTTP headers of the git configuration of workspace,
// which git must be able to read.
func (m *Masker) AddGitConfig(workspace string) {
	dir := protected.Paths{Workspace: workspace}.FindRepository().CommonDir
	if dir == "" {
		return
	}
	path := filepath.Join(dir, "config")
	for line := range strings.Lines(string(protected.ReadRegularFile(path, protected.MaxEnvFileBytes))) {
		key, value, _ := strings.Cut(line, "=")
		switch value = strings.Trim(value, " \t\r\n\""); strings.ToLower(strings.TrimSpace(key)) {
		case "url", "pushurl":
			m.credentials = append(m.credentials, settings.Credentials("", value)...)
			if u, err := url.Parse(value); err == nil && len(u.User.Username()) >= minUserTokenLength {
				m.credentials = append(m.credentials, u.User.Username())
			}
		case "extraheader":
			if strings.HasPrefix(strings.ToLower(value), "authorization:") {
				m.credentials = append(m.credentials, value[strings.LastIndexAny(value, " :")+1:])
			}
		}
	}
	m.normalizeCredentials()
}

// normalizeCredentials removes the short credentials, and sorts the others by decreasing length.
func (m *Masker) normalizeCredentials() {
	m.credentials = slices.DeleteFunc(m.credentials, func(text string) bool { return len(text) < minMaskedLength })
	slices.SortFunc(m.credentials, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // One may contain another.
}

// AddEnvFile registers the credentials in the .env file at path.
func (m *Masker) AddEnvFile(path string) {
	var entries []string
	for s := range settings.ParseEnvStatements(textfile.String(protected.ReadRegularFile(path, protected.MaxEnvFileBytes))) {
		entries = append(entries, s.Name+"="+s.Value)
	}
	m.AddVariables(entries...)
}

// MaskText returns text with each registered credential replaced by [settings.Masked].
func (m *Masker) MaskText(text string) string {
	for _, credential := range m.credentials {
		text = strings.ReplaceAll(text, credential, settings.Masked)
	}
	return text
}
