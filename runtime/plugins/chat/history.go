package chat

import (
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// maxHistoryBytes limits how much is read from the end of the history file.
const maxHistoryBytes = 2 << 20

// A history holds the previous inputs and the current position among them.
//
// Its file has the name and format of Python Bub's (prompt_toolkit's): each entry is a comment line followed by
// the entry's lines, each prefixed with "+".
type history struct {
	path    string
	entries []string
	// offset is the position, counted from the newest entry. At 0 it is draft, the unsubmitted input.
	offset int
	draft  string
}

func getHistoryPath(home, workspace string) string {
	return filepath.Join(home, "history", fmt.Sprintf("%x.history", md5.Sum([]byte(workspace))))
}

func (h *history) loadEntries() error {
	f, err := os.Open(h.path)
	if err != nil {
		return filesystem.IgnoreNotExist(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	skipped := max(info.Size()-maxHistoryBytes, 0)
	data, err := io.ReadAll(io.NewSectionReader(f, skipped, maxHistoryBytes))
	if err != nil {
		return err
	}
	text := string(data)
	if skipped > 0 {
		_, text, _ = strings.Cut(text, "\n#") // Drop the partial first entry.
	}

	var lines []string
	for line := range strings.SplitSeq(text+"\n", "\n") {
		if line, ok := strings.CutPrefix(strings.TrimSuffix(line, "\r"), "+"); ok {
			lines = append(lines, line)
		} else if len(lines) > 0 {
			h.entries, lines = append(h.entries, strings.Join(lines, "\n")), nil
		}
	}
	return nil
}

// appendEntry stores entry unless it repeats the last one. It makes a single append, so concurrent chats can share
// the file.
func (h *history) appendEntry(entry string, now time.Time) error {
	if n := len(h.entries); n > 0 && h.entries[n-1] == entry {
		return nil
	}
	h.entries = append(h.entries, entry)

	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_ = f.Chmod(0o600) // Python Bub creates it world-readable. Some file systems have no modes.
	_, err = fmt.Fprintf(f, "\n# %s\n+%s\n", now.Format(time.DateTime), strings.ReplaceAll(entry, "\n", "\n+"))
	return errors.Join(err, f.Close())
}

// moveBy moves n entries towards the oldest, and returns the text that replaces current in the editor.
func (h *history) moveBy(n int, current string) string {
	offset := h.offset + n
	if offset < 0 || offset > len(h.entries) {
		return current
	}
	if h.offset == 0 {
		h.draft = current
	}
	if h.offset = offset; offset == 0 {
		return h.draft
	}
	return h.entries[len(h.entries)-offset]
}

// searchBackward moves to the next older entry that contains the draft, ignoring case.
func (h *history) searchBackward(current string) string {
	query := h.draft
	if h.offset == 0 {
		query = current
	}
	for offset := h.offset + 1; offset <= len(h.entries); offset++ {
		if strings.Contains(strings.ToLower(h.entries[len(h.entries)-offset]), strings.ToLower(query)) {
			return h.moveBy(offset-h.offset, current)
		}
	}
	return current
}
