package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// applyMounts enforces policy in the process's own mount namespace. Unlike Landlock, a mount can restrict a path
// within a writable directory, and a read-only mount also protects modes, owners and timestamps.
func applyMounts(policy Policy) error {
	workingDir, err := unix.Getwd()
	if err != nil {
		return fmt.Errorf("get the working directory: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	// Every replacement is prepared first, so that it has none of the later changes to the original tree.
	var replacements []replacement
	for _, rule := range policy.Rules {
		if r, err := prepareReplacement(rule); err == nil {
			replacements = append(replacements, r)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("prepare the mount for %s: %w", rule.Path, err)
		}
	}
	// A mount point cannot be renamed, even where another mount covers it. The replacements cover these mounts, so
	// moving a file between two directories of the workspace still stays on one mount.
	for _, path := range policy.FixedPaths {
		tree, err := cloneTree(path, 0)
		if err == nil {
			err = attachTree(tree, path)
		}
		if filesystem.IgnoreNotExist(err) != nil {
			return fmt.Errorf("mount %s on itself: %w", path, err)
		}
	}
	if policy.GetAccess("/") < Shared {
		if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("make / read-only: %w", err)
		}
	}
	if err := attachReplacements(replacements); err != nil {
		return err
	}
	// A new instance omits the user's terminals. Without one, they stay as accessible as under Landlock alone.
	_ = unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "ptmxmode=0666")
	return os.Chdir(workingDir) // The old working directory is in the original tree.
}

// A replacement is a detached mount that will cover the path of a rule.
type replacement struct {
	Rule
	isDir bool
	tree  int // the mount's descriptor; unset for a hidden directory, which gets an empty tmpfs
}

func prepareReplacement(rule Rule) (r replacement, err error) {
	info, err := os.Lstat(rule.Path)
	if err != nil {
		return r, err
	}
	r = replacement{Rule: rule, isDir: info.IsDir()}
	switch {
	case rule.Access >= Shared:
		r.tree, err = cloneTree(rule.Path, 0)
	case rule.Access == ReadOnly:
		r.tree, err = cloneTree(rule.Path, unix.MOUNT_ATTR_RDONLY)
	case !r.isDir: // Not even root can open a device on a nodev mount. An empty file could be committed or copied.
		r.tree, err = cloneTree(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
	}
	return r, err
}

// attachReplacements mounts replacements, which are sorted by path.
func attachReplacements(replacements []replacement) error {
	var hiddenDirs []string
	for _, r := range replacements {
		var err error
		if !filesystem.Exists(r.Path) { // It is within a hidden directory.
			err = createMountPoint(r, hiddenDirs)
		}
		switch {
		case err != nil, r.Path == "/":
		case r.Access == Hidden && r.isDir:
			hiddenDirs = append(hiddenDirs, r.Path)
			err = unix.Mount("tmpfs", r.Path, "tmpfs", 0, "mode=0")
		default:
			err = attachTree(r.tree, r.Path)
		}
		if err != nil {
			return fmt.Errorf("mount %s: %w", r.Path, err)
		}
	}
	for _, dir := range hiddenDirs {
		if err := unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("make %s read-only: %w", dir, err)
		}
	}
	return nil
}

// createMountPoint creates r.Path in the tmpfs of one of hiddenDirs, and makes that tmpfs searchable.
func createMountPoint(r replacement, hiddenDirs []string) error {
	err := os.MkdirAll(filepath.Dir(r.Path), 0o111)
	for _, dir := range hiddenDirs {
		if protected.IsWithin(r.Path, dir) {
			err = errors.Join(err, os.Chmod(dir, 0o111))
		}
	}
	if r.isDir {
		return errors.Join(err, os.Mkdir(r.Path, 0))
	}
	return errors.Join(err, os.WriteFile(r.Path, nil, 0))
}

// cloneTree returns the descriptor of a detached copy of the mounts at path, with the given attributes added.
func cloneTree(path string, attributes uint64) (int, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil || attributes == 0 {
		return tree, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

// attachTree mounts tree at path, and closes its descriptor.
func attachTree(tree int, path string) error {
	return errors.Join(unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH), unix.Close(tree))
}
