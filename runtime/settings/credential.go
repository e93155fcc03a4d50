package settings

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
)

// Credentials returns the secrets in an untyped value, such as a header or a variable. If name is that of a
// credential, the whole value is a secret. Otherwise, if value is a URL, its password and credential parameters
// are. A value with a ${REFERENCE} is not a secret.
func Credentials(name, value string) []string {
	if isCredential(name, value) {
		return []string{value}
	}
	if !strings.Contains(value, "://") {
		return nil
	}
	u, err := url.Parse(strings.TrimSpace(value))
	if err != nil {
		return nil
	}
	var found []string
	if password, _ := u.User.Password(); isCredential("password", password) {
		pair := u.User.Username() + ":" + password
		found = append(found, pair, u.User.String(), base64.StdEncoding.EncodeToString([]byte(pair)))
		if strings.ContainsFunc(password, func(r rune) bool { return r < 'a' || r > 'z' }) { // A lowercase word such as "postgres" is too common to mask by itself.
			found = append(found, password)
		}
	}
	for key, values := range u.Query() {
		if isCredential(key, values[0]) {
			found = append(found, values[0])
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// ArgumentCredentials returns the [Credentials] among a program's arguments,
// as in "--token", "x" or "--token=x" or "Authorization: x".
func ArgumentCredentials(args []string) []string {
	var found []string
	flag := ""
	for _, arg := range args {
		found = append(found, Credentials(flag, arg)...)
		if separator := strings.IndexAny(arg, "=:"); separator >= 0 {
			found = append(found, Credentials(arg[:separator], strings.TrimSpace(arg[separator+1:]))...)
		}
		if flag = ""; isFlag(arg) {
			flag = arg
		}
	}
	return found
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }

// isCredential reports whether the map entry name, such as a header, holds a credential in value.
func isCredential(name, value string) bool {
	name = toVariableName(name)
	hasSuffix := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	}
	switch {
	case value == "" || strings.Contains(value, "${"):
		return false
	case hasSuffix("AUTHORIZATION", "COOKIE", "API_KEY", "APIKEY", "PASSWORD", "SECRET", "TOKEN"), strings.HasPrefix(value, "Bearer "):
		return true
	default: // These suffixes also match harmless entries such as a cache key, so check the value too.
		return hasSuffix("AUTH", "KEY") && len(value) >= 16 && strings.ContainsAny(value, "0123456789")
	}
}

// isPlaceholder reports whether text consists only of the words of dummy keys such as "not-needed", which servers
// without authentication accept. Masking such a value would corrupt ordinary text, and protect nothing.
func isPlaceholder(text string) bool {
	const placeholderWords = " a any anything api change changeme cpp dummy empty fake here ignored is key llama lm lmstudio local localai " +
		"localhost me needed no none not nothing null ollama optional placeholder required sk studio unneeded unused used vllm whatever your "
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune("-_. <>", r) })
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(placeholderWords, " "+word+" ") })
}
