package sandbox

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// maxIndexBytes is the size above which a git index is not searched.
const maxIndexBytes = 256 << 20

// partitionByGitIndex separates the files whose exact content is in the index of repository from the others.
// Hiding the former would protect nothing, since "git show" prints them, and would make "git commit -a" fail.
// The test is by object ID and not by name, because a command cannot add the ID of content that it cannot read.
func partitionByGitIndex(files []string, repository protected.Repository) (committed, private []string) {
	if len(files) == 0 || repository.GitDir == "" {
		return nil, files
	}
	index := protected.ReadRegularFile(filepath.Join(repository.GitDir, "index"), maxIndexBytes)
	for _, path := range files {
		content := protected.ReadRegularFile(path, protected.MaxEnvFileBytes)
		object := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
		sha1ID, sha256ID := sha1.Sum(object), sha256.Sum256(object)
		if content != nil && (bytes.Contains(index, sha1ID[:]) || bytes.Contains(index, sha256ID[:])) {
			committed = append(committed, path)
		} else {
			private = append(private, path)
		}
	}
	return committed, private
}
