package chat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bubgen/bubgen/runtime/attachment"
	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// maxMentionBytes limits the length of a mentioned path.
	maxMentionBytes = 512
	// maxMentionCount limits the mentions of one message that are looked up.
	maxMentionCount = 100
	// maxPathCompletions limits the completions from one directory.
	maxPathCompletions = 1000
)

// attachMentionedFiles adds the files that message mentions to its media, with secrets masked, and returns their
// paths. A comma command has no mentions.
func (c *channel) attachMentionedFiles(message *bub.Envelope) (paths []string, err error) {
	if _, isCommand := message.Command(); isCommand {
		return nil, nil
	}
	paths, byteCount := findMentionedPaths(message.Content, c.host.Workspace()), 0
	for _, path := range paths {
		part, err := attachment.ReadFile(resolvePath(c.host.Workspace(), path), path)
		if err != nil {
			return nil, fmt.Errorf("@%s: %w", path, err)
		}
		if byteCount += len(part.Data) + len(part.Text); byteCount > attachment.MaxBytes {
			return nil, fmt.Errorf("@%s: the attachments exceed the limit of %d MiB", path, attachment.MaxBytes>>20)
		}
		part.Text = c.host.Settings().Redact(part.Text)
		message.Media = append(message.Media, part)
	}
	return paths, nil
}

// isMentionStart reports whether text has an @ at offset that starts a mention, unlike that of an email address.
// Chinese and Japanese text has no space before it.
func isMentionStart(text string, offset int) bool {
	previous, _ := utf8.DecodeLastRuneInString(text[:offset])
	return text[offset] == '@' && (offset == 0 || isMentionBoundary(previous) && previous != '@' && previous != '`')
}

// isMentionBoundary reports whether r can be adjacent to a mention.
func isMentionBoundary(r rune) bool {
	return unicode.IsSpace(r) || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) ||
		unicode.IsPunct(r) && !strings.ContainsRune(`./\_-`, r)
}

// findMentionedPaths returns the distinct paths that text mentions as @path or @"path", and that are regular files.
func findMentionedPaths(text, workspace string) (paths []string) {
	for offset, count := 0, 0; offset < len(text) && count < maxMentionCount; offset++ {
		if !isMentionStart(text, offset) {
			continue
		}
		count++
		path := findFilePrefix(text[offset+1:min(offset+1+maxMentionBytes, len(text))], workspace)
		if offset += len(path); path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// findFilePrefix returns the quoted path at the start of text, or else the longest prefix of its first word that
// ends at a boundary, provided that it is a regular file.
func findFilePrefix(text, workspace string) string {
	isFile := func(path string) bool {
		info, err := os.Stat(resolvePath(workspace, path))
		return err == nil && info.Mode().IsRegular()
	}
	if quoted, ok := strings.CutPrefix(text, `"`); ok {
		if path, _, isClosed := strings.Cut(quoted, `"`); isClosed && isFile(path) {
			return path
		}
		return ""
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		text = text[:end]
	}
	for end := len(text); end > 0; end-- {
		next, _ := utf8.DecodeRuneInString(strings.TrimLeft(text[end:], ".") + " ")
		if isMentionBoundary(next) && isFile(text[:end]) {
			return text[:end]
		}
	}
	return ""
}

func resolvePath(workspace, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(workspace, path)
}

// newPathMenu returns the menu for the mention at the end of before, and reports whether there is one. It lists the
// entries of the typed directory whose names start with the remaining text, ignoring case.
func newPathMenu(before, workspace string) (m menu, found bool) {
	start := strings.LastIndexByte(before, '@')
	if start < 0 || len(before)-start > maxMentionBytes || !isMentionStart(before, start) {
		return menu{}, false
	}
	typed, isQuoted := strings.CutPrefix(before[start+1:], `"`)
	if strings.Contains(typed, `"`) || !isQuoted && strings.ContainsFunc(typed, unicode.IsSpace) {
		return menu{}, false
	}
	m = menu{prefix: before[:start], selectedIndex: -1}
	dir, namePrefix := filepath.Split(typed)
	entries, _ := os.ReadDir(resolvePath(workspace, dir)) // An unreadable directory has no completions.
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(strings.ToLower(name), strings.ToLower(namePrefix)) || namePrefix == "" && name[0] == '.' {
			continue
		}
		info, err := os.Stat(resolvePath(workspace, dir+name))
		if m.matches = append(m.matches, newPathCompletion(dir+name, err == nil && info.IsDir())); len(m.matches) == maxPathCompletions {
			break
		}
	}
	return m, true
}

func newPathCompletion(path string, isDirectory bool) completion {
	quote := ""
	if strings.ContainsFunc(path, unicode.IsSpace) {
		quote = `"`
	}
	if isDirectory {
		return completion{text: "@" + quote + path + "/"}
	}
	return completion{text: "@" + quote + path + quote}
}
