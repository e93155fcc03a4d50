package settings

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
)

// UserHome returns the user's home directory, or "" if there is none.
func UserHome(getenv func(name string) string) string {
	home, profile := getenv("HOME"), getenv("USERPROFILE")
	if runtime.GOOS == "windows" {
		home, profile = profile, home
	}
	if home := cmp.Or(home, profile); home != "" {
		return home
	}
	if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return ""
}

// ExpandHome replaces a leading ~ in path with [UserHome], because no shell expands it in a settings file or after
// an equals sign. If there is no home directory, it returns path unchanged and an error.
func ExpandHome(path string, getenv func(name string) string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok || rest != "" && !os.IsPathSeparator(rest[0]) {
		return path, nil
	}
	home := UserHome(getenv)
	if home == "" {
		return path, fmt.Errorf("cannot expand ~ in %s: no home directory; set HOME", path)
	}
	return filepath.Join(home, rest), nil
}
