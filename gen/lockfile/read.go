package lockfile

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bubgen/bubgen/gen/audit/capability"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/internal/textfile"
)

// MaxSize is the limit of a lock file, in bytes.
const MaxSize = 4 << 20

// A Stored is a lock file on disk.
type Stored struct {
	File
	Path string
	text string
}

// Read parses the lock file at path. A missing file has no entries.
func Read(path string) (Stored, diag.List) {
	var problems diag.List
	reportDamage := func(pos diag.Pos, message string) {
		problems.Errorf(diag.InvalidLockFile, pos, "%s is invalid: %s", FileName, message).
			Fixf("correct it, or restore it from version control\nor delete it and run bubgen generate, which records the current plugins and skills without review")
	}
	text, err := textfile.ReadFile(path, MaxSize)
	stored := Stored{File{Plugins: map[string]Plugin{}}, path, strings.ReplaceAll(string(text), "\r\n", "\n")}
	if err = filesystem.IgnoreNotExist(err); err == nil {
		err = toml.NewDecoder(strings.NewReader(stored.text)).DisallowUnknownFields().Decode(&stored.File)
	}
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, col := strict.Errors[0].Position()
		reportDamage(diag.Pos{File: path, Line: line, Col: col}, "unknown key "+strings.Join(strict.Errors[0].Key(), "."))
	} else if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, col := syntax.Position()
		reportDamage(diag.Pos{File: path, Line: line, Col: col}, strings.TrimPrefix(syntax.Error(), "toml: "))
	} else if err != nil {
		reportDamage(diag.FileStart(path), err.Error())
	} else {
		stored.validateValues(reportDamage)
	}
	return stored, problems
}

func (s Stored) validateValues(report func(pos diag.Pos, message string)) {
	for _, plugin := range s.Plugins {
		for _, name := range plugin.Capabilities {
			if _, err := capability.Parse(string(name)); err != nil {
				report(s.FindString(string(name)), err.Error())
			}
		}
	}
	for i, pin := range s.Skills {
		switch {
		case !regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString(pin.Commit):
			report(s.FindString(pin.Commit, pin.Git), "a skill's commit must be 40 hexadecimal digits")
		case !regexp.MustCompile(`^h1:[A-Za-z0-9+/]{43}=$`).MatchString(pin.Digest):
			report(s.FindString(pin.Digest, pin.Git), "a skill's digest must be h1: followed by a SHA-256 hash in base64")
		case s.FindSkill(pin.GitSource) != i:
			report(s.FindString(pin.Commit), pin.String()+" is pinned twice")
		}
	}
}

// FindString returns the position of the first of values that is not empty and
// occurs in the file as a quoted string. It defaults to the start of the file.
func (s Stored) FindString(values ...string) diag.Pos {
	for _, value := range values {
		if before, _, found := strings.Cut(s.text, quoteString(value)); found && value != "" {
			return diag.Pos{File: s.Path, Line: strings.Count(before, "\n") + 1, Col: len(before) - strings.LastIndex(before, "\n")}
		}
	}
	return diag.FileStart(s.Path)
}
