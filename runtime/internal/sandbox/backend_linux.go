package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Detect returns the strongest backend that works here, or an error that says why there is none. It starts one or
// two processes, because a container or a security module can deny any step.
func Detect() (Backend, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return Backend{}, fmt.Errorf("this kernel or container does not offer Landlock: %w", errno)
	}
	b := Backend{LandlockABI: int(abi)}
	b.NamespaceErr = b.runProbe()
	switch {
	case abi < referABI, abi < truncateABI && b.NamespaceErr != nil: // Read-only mounts also prevent truncation.
		return Backend{}, fmt.Errorf("this kernel has Landlock ABI %d, and the sandbox needs ABI %d (Linux 6.2), or ABI %d and namespaces", abi, truncateABI, referABI)
	case b.NamespaceErr != nil:
		return b, b.runProbe()
	}
	return b, nil
}

// runProbe starts a helper that confines itself and exits.
func (b Backend) runProbe() error {
	cmd := &exec.Cmd{Dir: "/", Env: []string{}}
	b.Confine(cmd, Policy{Rules: []Rule{{"/proc", Hidden}}, AllowsNetwork: true})
	output, err := cmd.CombinedOutput()
	if err != nil && len(output) > 0 {
		return fmt.Errorf("%s", bytes.TrimSpace(output))
	}
	return err
}

// Confine changes cmd so that it runs under policy. The process starts as a helper, which is this executable, and
// which confines itself and then executes the program.
func (b Backend) Confine(cmd *exec.Cmd, policy Policy) {
	request := helperRequest{Policy: policy, LandlockABI: b.LandlockABI, HasNamespaces: b.NamespaceErr == nil, Program: cmd.Path}
	cmd.Path, cmd.Args = "/proc/self/exe", request.formatArguments(cmd.Args)
	if !request.HasNamespaces {
		return
	}
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if !policy.AllowsNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 { // In a user namespace, root would lose access to other users' files.
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE}
	}
	cmd.SysProcAttr = attr
}
