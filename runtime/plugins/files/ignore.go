package files

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/internal/protected"
	"github.com/bubgen/bubgen/runtime/internal/repository"
)

const (
	ignoreFileName     = ".gitignore"
	maxIgnoreFileBytes = 1 << 20
)

// An ignoreList holds the rules of one ignore file. A nil ignoreList ignores nothing.
type ignoreList struct {
	// parent holds the rules of lower precedence.
	parent *ignoreList
	// prefix is the result of toDirPrefix for the directory to which the rules are relative.
	prefix string
	rules  []ignoreRule
}

type ignoreRule struct {
	pathPattern
	isNegated, isDirOnly bool
}

// toDirPrefix returns dir with slashes as separators, and with one trailing slash.
func toDirPrefix(dir string) string { return strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/" }

// loadInheritedRules returns the rules that the directory paths.Workspace inherits from its repository: those of
// .git/info/exclude, and of each .gitignore above it.
func loadInheritedRules(paths protected.Paths) (list *ignoreList) {
	dirs := repository.ListDirs(paths.Workspace)
	if repo := paths.FindRepository(); repo.CommonDir != "" && filepath.Dir(repo.Entry) == dirs[len(dirs)-1] {
		list = list.withFile(toDirPrefix(dirs[len(dirs)-1]), filepath.Join(repo.CommonDir, "info", "exclude"))
	}
	for _, dir := range slices.Backward(dirs[1:]) {
		list = list.withFile(toDirPrefix(dir), filepath.Join(dir, ignoreFileName))
	}
	return list
}

// withFile returns l extended by the rules in the file at path, which apply below prefix. Like git, it skips a
// file that it cannot read, and an invalid pattern.
func (l *ignoreList) withFile(prefix, path string) *ignoreList {
	list := &ignoreList{parent: l, prefix: prefix}
	for line := range strings.SplitSeq(textfile.String(protected.ReadRegularFile(path, maxIgnoreFileBytes)), "\n") {
		glob := strings.TrimRight(line, " ")
		if glob == "" || glob[0] == '#' {
			continue
		}
		if strings.HasSuffix(glob, `\`) && glob != line { // The first trailing space is escaped.
			glob += " "
		}
		var rule ignoreRule
		glob, rule.isNegated = strings.CutPrefix(glob, "!")
		glob, rule.isDirOnly = strings.CutSuffix(glob, "/")
		var err error
		if rule.pathPattern, err = compileGlob(glob, false); err == nil {
			list.rules = append(list.rules, rule)
		}
	}
	return list
}

// isIgnored reports whether the last rule that matches the absolute, slash-separated path excludes it.
func (l *ignoreList) isIgnored(path string, isDir bool) bool {
	for ; l != nil; l = l.parent {
		for _, rule := range slices.Backward(l.rules) {
			if (isDir || !rule.isDirOnly) && rule.matchesPath(path[len(l.prefix):]) {
				return !rule.isNegated
			}
		}
	}
	return false
}
