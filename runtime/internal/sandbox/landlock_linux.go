package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readRights   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	deviceRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	// fileRights are the rights that a rule for a file, as opposed to a directory, may have.
	fileRights = readRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

// A ruleset is a Landlock ruleset under construction.
type ruleset struct {
	descriptor    uintptr
	handledRights uint64
	policy        Policy
}

// applyLandlock restricts the calling thread to rules, with the features of Landlock version abi.
func applyLandlock(rules []Rule, abi int) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	for version, right := range map[int]uint64{truncateABI: unix.LANDLOCK_ACCESS_FS_TRUNCATE, ioctlABI: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, socketABI: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX} {
		if abi >= version {
			attr.Handled_access_fs |= right
		}
	}
	if abi >= scopeABI {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	descriptor, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("create a Landlock ruleset: %w", errno)
	}
	s := ruleset{descriptor: descriptor, handledRights: attr.Handled_access_fs}
	for _, rule := range slices.Concat(listSystemRules(), rules) {
		s.policy.setRule(rule.Path, rule.Access)
	}
	for _, rule := range s.policy.Rules {
		if err := s.grantTree(rule.Path, rule.Access); err != nil {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, descriptor, 0, 0); errno != 0 {
		return fmt.Errorf("apply the Landlock ruleset: %w", errno)
	}
	return nil
}

// listSystemRules returns the rules that every policy extends. /dev is hidden because a disk's device exposes every
// file on it.
func listSystemRules() []Rule {
	rules := []Rule{{"/", ReadOnly}, {"/dev", Hidden}}
	gpus, _ := filepath.Glob("/dev/nvidia*") // The pattern is valid.
	for _, path := range append(gpus, strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/dri /dev/kfd")...) {
		rules = append(rules, Rule{path, Shared})
	}
	return rules
}

// grantTree grants access to path. A Landlock rule covers everything below its path, so if a rule below path is
// stricter, path gets only that access and each of its current entries is granted separately.
func (s ruleset) grantTree(path string, access Access) error {
	minimum := s.policy.getMinimumAccess(path, access)
	if err := s.addRule(path, minimum); err != nil || minimum == access {
		return err
	}
	var names []string
	entries, _ := os.ReadDir(path) // The entries of an unreadable directory get no access, except those that lead to a rule.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, rule := range s.policy.Rules {
		if rest, ok := strings.CutPrefix(rule.Path, strings.TrimSuffix(path, "/")+"/"); ok && rest != "" {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		entry := filepath.Join(path, name)
		if slices.ContainsFunc(s.policy.Rules, func(rule Rule) bool { return rule.Path == entry }) {
			continue
		}
		if err := s.grantTree(entry, access); err != nil {
			return err
		}
	}
	return nil
}

// addRule grants access to path and everything below it. It skips a path that is missing or contains a link.
func (s ruleset) addRule(path string, access Access) error {
	descriptor, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer unix.Close(descriptor)

	// Even a hidden directory can be listed: otherwise its ancestors, such as the user's home, could not be.
	rights := s.handledRights & map[Access]uint64{
		Hidden:   unix.LANDLOCK_ACCESS_FS_READ_DIR,
		ReadOnly: unix.LANDLOCK_ACCESS_FS_READ_DIR | readRights,
		Shared:   ^uint64(deviceRights | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX),
		Writable: ^uint64(deviceRights),
	}[access]
	var stat unix.Stat_t
	if unix.Fstat(descriptor, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	if rights == 0 {
		return nil
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(descriptor)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, s.descriptor, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD { // A mounted namespace file, as in /run/netns, takes no rule.
		return fmt.Errorf("add a Landlock rule for %s: %w", path, errno)
	}
	return nil
}
