package manifest

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/textfile"
)

// MaxInstructionsSize is the maximum number of bytes in one file of the instructions list.
const MaxInstructionsSize = 1 << 20

// An InstructionsFile is one entry of the instructions list.
type InstructionsFile struct {
	// Path is absolute. Text has LF line endings and no surrounding whitespace.
	Path, Text string
}

// JoinInstructions returns the text that m adds to the system prompt. A file that is listed again is included once.
func (m *Manifest) JoinInstructions() string {
	var texts []string
	for i, file := range m.Instructions {
		if file.Text != "" && slices.Index(m.Instructions, file) == i {
			texts = append(texts, file.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

func (d *decoder) decodeInstructions(key string, v *Value) {
	for _, entry := range d.decodeStrings(key, v) {
		path := d.resolvePath(entry.Text)
		if !d.checkWithinModule(entry, path) {
			continue
		}
		data, err := textfile.ReadFile(path, MaxInstructionsSize)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			d.problems.Errorf(diag.InvalidInstructions, entry.Pos, "file %s does not exist", entry.Text).
				Fixf("each entry of %s is the path of a file, relative to the manifest that contains it", key)
		case err != nil:
			d.problems.Errorf(diag.InvalidInstructions, entry.Pos, "cannot read %s: %v", entry.Text, err).
				Fixf("list a text file of at most %d MiB; put longer texts in a skill", MaxInstructionsSize>>20)
		case !utf8.Valid(data):
			d.problems.Errorf(diag.InvalidInstructions, entry.Pos, "%s is not valid UTF-8", entry.Text).Fixf("save it as UTF-8")
		}
		// A file with an error stays listed, so that run --watch detects its correction.
		d.Instructions = append(d.Instructions, InstructionsFile{path, strings.TrimSpace(textfile.String(data))})
	}
}
