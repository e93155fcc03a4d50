package resolve

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
)

// checksumsFileName is the file of a copy that records what bubgen wrote, in the
// format of sha256sum. It distinguishes a hand edit from another version's file.
const checksumsFileName = "checksums.txt"

// checksums is the set of lines in a checksums file. After a merge conflict, it holds those of both sides.
type checksums map[string]bool

// formatChecksumLine ignores line endings, which a checkout may have converted.
func formatChecksumLine(name string, content []byte) string {
	return fmt.Sprintf("%x  %s", sha256.Sum256(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))), name)
}

func formatChecksums(sdk sdkFiles) (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(sdk)) {
		text = fmt.Appendln(text, formatChecksumLine(name, sdk[name]))
	}
	return text
}

// readChecksums returns the checksums of the copy in dir. The result is empty if the copy records none.
func readChecksums(dir string) checksums {
	text, _ := os.ReadFile(filepath.Join(dir, checksumsFileName)) // Applying the changes reports a file that exists but is unreadable.
	recorded := checksums{}
	for line := range strings.Lines(string(text)) {
		if !files.IsBlank([]byte(line)) {
			recorded[strings.TrimSpace(line)] = true
		}
	}
	return recorded
}

// listPluginPackages returns the import paths of the built-in plugins in the copy, with duplicates.
func (c checksums) listPluginPackages() (importPaths []string) {
	for line := range c {
		if _, name, _ := strings.Cut(line, "  "); strings.HasPrefix(name, pluginsDir) {
			importPaths = append(importPaths, path.Join(bubgen.Module, path.Dir(name)))
		}
	}
	return importPaths
}

// checkUnmodified reports each file in dir that changes would overwrite or remove
// and that bubgen did not write. It accepts any copy that records no checksums.
func (c checksums) checkUnmodified(dir string, changes files.Set) error {
	if len(c) == 0 {
		return nil
	}
	var problems diag.List
	for _, file := range changes.Paths() {
		name, inCopy := files.RelWithin(dir, file)
		content, err := os.ReadFile(file) // Restoring a deleted or blank file loses nothing.
		if inCopy && err == nil && name != checksumsFileName && !files.IsBlank(content) && !c[formatChecksumLine(name, content)] {
			problems.Errorf(diag.ModifiedSDK, diag.FileStart(file), "%s/%s was edited or added by hand, and generating code would discard it", SDKDir, name).
				Fixf("move the change into a plugin of your own, then delete this file and run: bubgen generate")
		}
	}
	return problems.Err()
}
