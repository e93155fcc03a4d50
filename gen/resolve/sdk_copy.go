package resolve

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/internal/files"
)

// sdkAttributes is the .gitattributes line that collapses the copy in code reviews and disables line-ending conversion.
const sdkAttributes = "/" + SDKDir + "/** linguist-generated -text"

// setSDKFiles plans the changes that make [SDKDir] hold exactly sdk. A nil sdk removes the copy.
func (m *Module) setSDKFiles(sdk sdkFiles) {
	m.sdkChanges = diffSDKFiles(sdk, m.getSDKDir())
	if len(m.sdkChanges) == 0 {
		return
	}
	path := filepath.Join(m.Root, ".gitattributes")
	text, _ := os.ReadFile(path) // Applying the change reports a file that exists but is unreadable.
	switch hasLine := bytes.Contains(text, []byte(SDKDir)); {
	case sdk != nil && !hasLine:
		m.sdkChanges[path] = appendLine(text, sdkAttributes)
	case sdk == nil && hasLine:
		m.sdkChanges[path] = removeLine(text, sdkAttributes)
	}
}

func appendLine(text []byte, line string) []byte {
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return fmt.Appendln(text, line)
}

// removeLine returns text without line, or nil if nothing remains.
func removeLine(text []byte, line string) (remaining []byte) {
	for candidate := range bytes.Lines(text) {
		if string(bytes.TrimSpace(candidate)) != line {
			remaining = append(remaining, candidate...)
		}
	}
	return remaining
}

// diffSDKFiles returns the changes that make dir hold exactly sdk. It ignores hidden files, such as .DS_Store.
func diffSDKFiles(sdk sdkFiles, dir string) files.Set {
	expected := files.Set{}
	for name, content := range sdk {
		expected[filepath.Join(dir, name)] = content
	}
	changes := expected.FilterChanged()
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // A missing dir has nothing to remove.
		if _, isExpected := expected[path]; !isExpected && err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			changes[path] = nil
		}
		return nil
	})
	return changes
}

// unpackFullSDK writes the whole SDK to a subdirectory of parent, and returns
// that. The name is a digest of the content, so all projects share the directory.
func unpackFullSDK(parent string) (string, error) {
	sdk, err := readFullSDK()
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sdk)) {
		fmt.Fprintln(digest, name, len(sdk[name]))
		digest.Write(sdk[name])
	}
	dir := filepath.Join(parent, fmt.Sprintf("sdk-%x", digest.Sum(nil)[:12]))
	_, err = diffSDKFiles(sdk, dir).Apply()
	return dir, err
}
