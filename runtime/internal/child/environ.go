package child

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/settings"
)

// WithholdCredentials returns the entries of environ that hold no credential or whose names match one of
// passPatterns, and the names of the others. The patterns have the syntax of [path.Match].
func WithholdCredentials(environ, passPatterns []string) (passed, withheldNames []string) {
	passed = make([]string, 0, len(environ))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if IsCredentialVariable(name, value) && !slices.ContainsFunc(passPatterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		}) {
			withheldNames = append(withheldNames, name)
		} else {
			passed = append(passed, entry)
		}
	}
	return passed, withheldNames
}

// IsCredentialVariable reports whether the name or the value of an environment variable suggests a credential. It
// matches more than [settings.Credentials], because a variable that is withheld unnecessarily is easily passed.
func IsCredentialVariable(name, value string) bool {
	if slices.Contains([]string{"", "0", "1", "true", "false"}, strings.ToLower(value)) {
		return false
	}
	if hasCredentialName(name) {
		return !filepath.IsAbs(value) || !filesystem.Exists(value) // As in SSH_AUTH_SOCK. A Base64 key can start with a slash.
	}
	return hasCredentialSyntax(value) || len(settings.Credentials(name, value)) > 0
}

func hasCredentialName(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	last := words[len(words)-1]
	return slices.Contains([]string{"KEY", "KEYS", "AUTH", "PAT", "DSN"}, last) || last == "PWD" && len(words) > 1 ||
		slices.ContainsFunc(words, func(word string) bool {
			return slices.Contains([]string{"PASS", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "CREDS", "SECRETS", "WEBHOOK"}, word) ||
				slices.ContainsFunc([]string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "APIKEY"}, func(suffix string) bool { return strings.HasSuffix(word, suffix) })
		}) ||
		slices.ContainsFunc([]string{"API_KEY", "ACCESS_KEY", "PRIVATE_KEY"}, func(part string) bool { return strings.Contains(strings.ToUpper(name), part) })
}

// hasCredentialSyntax recognizes well-known token prefixes, private keys, connection strings, and URLs with a
// password or with a token as the user name.
func hasCredentialSyntax(value string) bool {
	const minTokenLength = 20
	if len(value) >= minTokenLength && slices.ContainsFunc([]string{"ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-", "sk_live_", "xoxb-", "xoxp-", "AKIA"},
		func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
		return true
	}
	if lower := strings.ToLower(value); strings.Contains(lower, "private key-----") || strings.Contains(lower, "password=") {
		return true
	}
	return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), func(field string) bool {
		if u, err := url.Parse(field); err == nil {
			_, hasPassword := u.User.Password()
			return hasPassword || len(u.User.Username()) >= minTokenLength
		}
		return strings.Contains(field, "://") && strings.Contains(field, "@") // The password has a character that should be escaped.
	})
}
