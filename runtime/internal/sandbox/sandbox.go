// Package sandbox confines a command with the operating system's mechanisms: Landlock, and namespaces where they are
// available, on Linux, and Seatbelt on macOS.
//
// [Detect] finds the [Backend], [Backend.NewPolicy] derives a [Policy] from the protected paths, and
// [Backend.Confine] applies it to a command that has not started.
//
// It makes Landlock's three system calls itself. The go-landlock library follows symbolic links when it opens a
// rule's path, which would let a confined command redirect the rules of the next one.
package sandbox

import (
	"slices"

	"github.com/bubgen/bubgen/runtime/internal/protected"
)

// An Access is what a command may do in a file tree. Each level includes the previous ones.
type Access int

// The levels of access.
const (
	Hidden   Access = iota
	ReadOnly        // read and execute
	Shared          // write, but not connect to other programs' Unix sockets
	Writable
)

// A Rule sets the access to Path and everything below it. Path is absolute, and has no symbolic links.
type Rule struct {
	Path   string
	Access Access
}

// A Policy is the confinement of one command.
type Policy struct {
	// Rules are sorted by path. The innermost rule that contains a path applies, and the default is ReadOnly.
	Rules []Rule
	// FixedPaths must not be renamed or removed, because the next command's rules would then miss a protected path.
	FixedPaths []string
	// ReadableEnvFiles lists the .env files that Rules does not hide.
	ReadableEnvFiles []string
	// AllowsNetwork permits connections to addresses outside the command.
	AllowsNetwork bool
}

// GetAccess returns the access to path, which has no symbolic links.
func (p Policy) GetAccess(path string) Access {
	for _, rule := range slices.Backward(p.Rules) {
		if protected.IsWithin(path, rule.Path) {
			return rule.Access
		}
	}
	return ReadOnly
}

// getMinimumAccess returns the lowest of access and the access of every rule below dir.
func (p Policy) getMinimumAccess(dir string, access Access) Access {
	for _, rule := range p.Rules {
		if rule.Path != dir && protected.IsWithin(rule.Path, dir) {
			access = min(access, rule.Access)
		}
	}
	return access
}

// The Landlock ABI versions that add a restriction.
const (
	referABI    = 2 // renames across directories can be allowed
	truncateABI = 3
	ioctlABI    = 5
	scopeABI    = 6 // signals and abstract Unix sockets
	socketABI   = 9 // Unix sockets in the file system
)

// A Backend is the confinement that this system offers.
type Backend struct {
	// LandlockABI is the version of Landlock to use, or 0 for Seatbelt.
	LandlockABI int
	// NamespaceErr, if not nil, is why a command on Linux cannot have its own mount and network namespaces.
	NamespaceErr error
}

// CanRestrictNestedPaths reports whether b can restrict a path without restricting new files beside it. Landlock
// alone cannot, because its rules only grant access.
func (b Backend) CanRestrictNestedPaths() bool { return b.NamespaceErr == nil }

// CanRestrictSignals reports whether b keeps a command from signalling other processes.
func (b Backend) CanRestrictSignals() bool { return b.LandlockABI == 0 || b.LandlockABI >= scopeABI }

// CanRestrictSockets reports whether b keeps a command from every Unix socket outside the writable paths.
func (b Backend) CanRestrictSockets() bool { return b.LandlockABI == 0 || b.LandlockABI >= socketABI }

// CanCreateFiles reports whether a command under p can create files directly in dir.
func (b Backend) CanCreateFiles(p Policy, dir string) bool {
	access := p.GetAccess(dir)
	if !b.CanRestrictNestedPaths() {
		access = p.getMinimumAccess(dir, access)
	}
	return access >= Shared
}
