package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// A Draft is the text of one manifest while its lists are edited. Edits preserve comments, layout, line endings
// and encoding.
type Draft struct {
	// File is absolute.
	File string

	saved, text string
	encoding    encoding.Encoding
}

// OpenDraft reads the manifest at file into a new draft.
func OpenDraft(file string) (*Draft, error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, err
	}
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return &Draft{File: file, saved: string(text), text: string(text), encoding: files.DetectEncoding(raw)}, nil
}

// Changed reports whether the draft differs from its file.
func (d *Draft) Changed() bool { return d.text != d.saved }

// Bytes returns the edited text in the file's original encoding.
func (d *Draft) Bytes() ([]byte, error) { return d.encoding.NewEncoder().Bytes([]byte(d.text)) }

// Load is like the function [Load], but reads d's text in place of d.File. file is d.File or a manifest that
// extends it.
func (d *Draft) Load(file string) (*Manifest, diag.List) { return (&loader{draft: d}).loadRoot(file) }

// SavedPos maps pos in the edited text to the corresponding position in the unedited file.
func (d *Draft) SavedPos(pos diag.Pos) diag.Pos {
	if pos.File != d.File {
		return pos
	}
	saved, now := strings.Split(d.saved, "\n"), strings.Split(d.text, "\n")
	below := len(now) - pos.Line
	if pos.Line <= len(now) && below < len(saved) && slices.Equal(now[pos.Line-1:], saved[len(saved)-1-below:]) {
		pos.Line = len(saved) - below
	}
	pos.Line = min(pos.Line, len(saved))
	return pos
}

// Append adds entry to the end of the top-level list key, and creates the list if it does not exist.
func (d *Draft) Append(key, entry string) error {
	l, _, err := d.locateList(key)
	if err != nil {
		return err
	}
	d.text = l.appendEntry(key, QuoteString(entry))
	return nil
}

// Remove deletes entry from the top-level list key, if it is present. A plugin entry that is a table is matched by
// its use key.
func (d *Draft) Remove(key, entry string) error {
	l, values, err := d.locateList(key)
	if i := slices.IndexFunc(values, func(v *Value) bool { return v.Find([]string{"use"}).Data == entry }); i >= 0 {
		d.text = l.removeEntry(i)
	}
	return err
}

// locateList returns the layout and the values of the top-level list key.
func (d *Draft) locateList(key string) (listLayout, []*Value, error) {
	root, err := parseTOML(d.File, []byte(d.text), 0)
	if err != nil {
		return listLayout{}, nil, err
	}
	v := root.Table()[key]
	if v == nil {
		return findList(d.text, 0), nil, nil
	}
	l := findList(d.text, v.Key.Line)
	values, ok := v.Data.([]*Value)
	if !ok || l.close == 0 {
		var problems diag.List
		problems.Errorf(diag.UneditableList, v.Key, "bubgen can only edit %s if it is written as a list", key).Fix = fmt.Sprintf(`write %s = ["first", "second"], or edit it by hand`, key)
		return listLayout{}, nil, problems
	}
	return l, values, nil
}

// FormatPathEntry returns the absolute path as an entry of the manifest in dir: relative if possible, with
// slashes.
func FormatPathEntry(dir, path string) string {
	rel, below := files.RelWithin(dir, path)
	switch {
	case rel == "": // path is on another Windows drive.
		return filepath.ToSlash(path)
	case below && rel != ".":
		return "./" + rel
	}
	return rel
}
