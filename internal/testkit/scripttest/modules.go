package scripttest

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

// enableOfflineMode implements "offline". It gives the go command an empty module cache
// and two file proxies: the script's published modules, and the host's download cache.
// It restricts git to the file protocol.
func enableOfflineMode(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(os.MkdirAll(getProxyDir(ts), 0o777))
	for name, value := range ListOfflineVariables(getProxyDir(ts), ts.Getenv("GOMODCACHE"), filepath.Join(ts.Getenv("WORK"), ".modcache")) {
		ts.Setenv(name, value)
	}
}

// ListOfflineVariables returns the environment variables with which the go command downloads modules to cacheDir,
// and only from proxyDir and from the module cache hostCacheDir.
func ListOfflineVariables(proxyDir, hostCacheDir, cacheDir string) map[string]string {
	return map[string]string{
		"GOPROXY": toFileURL(proxyDir) + "," + toFileURL(filepath.Join(hostCacheDir, "cache", "download")), "GOMODCACHE": cacheDir,
		"GOSUMDB": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-modcacherw -trimpath", "CGO_ENABLED": "0",
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "2",
		"GIT_CONFIG_KEY_0": "protocol.allow", "GIT_CONFIG_VALUE_0": "never",
		"GIT_CONFIG_KEY_1": "protocol.file.allow", "GIT_CONFIG_VALUE_1": "always",
	}
}

func getProxyDir(ts *testscript.TestScript) string { return filepath.Join(ts.Getenv("WORK"), ".proxy") }

func toFileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// publishModule implements "publish DIR VERSION": it adds the module in DIR to the file proxy of an offline script.
func publishModule(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(PublishModule(getProxyDir(ts), ts.MkAbs(args[0]), args[1]))
}

// PublishModule adds the module in dir, at version, to the file proxy in proxyDir.
func PublishModule(proxyDir, dir, version string) error {
	goMod, readErr := os.ReadFile(filepath.Join(dir, "go.mod"))
	m := module.Version{Path: modfile.ModulePath(goMod), Version: version}
	escaped, escapeErr := module.EscapePath(m.Path)
	getPath := func(name string) string { return filepath.Join(proxyDir, escaped, "@v", name) }
	list, _ := os.ReadFile(getPath("list")) // The list does not exist before the first version.
	var archive bytes.Buffer
	err := errors.Join(readErr, escapeErr, zip.CreateFromDir(&archive, m, dir), os.MkdirAll(getPath(""), 0o777))
	for path, content := range map[string][]byte{
		getPath("list"):              fmt.Appendln(list, m.Version),
		getPath(m.Version + ".info"): fmt.Appendf(nil, `{"Version": %q}`, m.Version),
		getPath(m.Version + ".mod"):  goMod,
		getPath(m.Version + ".zip"):  archive.Bytes(),
	} {
		err = errors.Join(err, os.WriteFile(path, content, 0o666))
	}
	return err
}

// commitDir implements "commit DIR URL [VAR]": it commits all of DIR, makes git rewrite URL to
// DIR, and sets VAR to the commit's hash.
func commitDir(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	for _, command := range [][]string{
		{"init", "-q", "--initial-branch=main"},
		{"add", "-A"},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "-m", "change"},
		{"config", "--global", "url." + toFileURL(dir) + ".insteadOf", args[1]},
		{"rev-parse", "--short=12", "HEAD"},
	} {
		if err := ts.Exec("git", append([]string{"-C", dir}, command...)...); err != nil {
			ts.Fatalf("git %s: %v\n%s", command, err, ts.ReadFile("stderr"))
		}
	}
	if len(args) > 2 {
		ts.Setenv(args[2], strings.TrimSpace(ts.ReadFile("stdout")))
	}
}
