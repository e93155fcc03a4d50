package skill

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bubgen/bubgen/internal/filesystem"
)

// ComputeSum returns the value of [Skill.Sum] for files.
func ComputeSum(files []File) string {
	hash := sha256.New()
	for _, f := range files {
		fmt.Fprintf(hash, "%s\x00%d\x00", f.Path, len(f.Data))
		_, _ = io.WriteString(hash, f.Data) // A hash never fails.
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// GetUnpackDir returns the directory under the agent's home that contains its unpacked skills.
func GetUnpackDir(home string) string { return filepath.Join(home, "cache", "skills") }

// GetDir returns the directory of s. A packed skill is unpacked atomically on first use, to a path derived from
// its content hash, so that versions never mix.
func (c *Catalog) GetDir(s Skill) (string, error) {
	if s.Dir != "" {
		return s.Dir, nil
	}
	if s.Sum == "" {
		s.Sum = ComputeSum(s.Files)
	}
	dir := filepath.Join(GetUnpackDir(c.Home), fmt.Sprintf("%.16s", s.Sum), s.Name)
	if filesystem.Exists(dir) {
		return dir, nil
	}
	if err := unpackFiles(s.Files, dir); err != nil && !filesystem.Exists(dir) { // Another process may have unpacked it first.
		return "", fmt.Errorf("cannot unpack the skill %s: %w", s.Name, err)
	}
	return dir, nil
}

func unpackFiles(files []File, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".unpacking-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for _, f := range files {
		if err := f.writeTo(staging); err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return os.Rename(staging, dir)
}

func (f File) writeTo(dir string) error {
	path := filepath.FromSlash(f.Path)
	if !filepath.IsLocal(path) {
		return errors.New("file name is not a valid relative path on this system")
	}
	path = filepath.Join(dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(f.Data, "#!") {
		mode = 0o755
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(f.Data)
	return errors.Join(err, file.Sync(), file.Close()) // Sync, because an existing directory is assumed to be complete, even after a power failure.
}
