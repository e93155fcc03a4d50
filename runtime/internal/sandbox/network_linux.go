package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// enableLoopback brings up the only interface of the process's own network namespace.
func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// denyNetworkSockets installs a seccomp filter that lets the calling thread create only Unix and netlink sockets.
// Landlock's own network rules cover neither Multipath TCP nor, before ABI 10, UDP.
func denyNetworkSockets() error {
	architecture, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("shell.network=false needs a network namespace on %s", runtime.GOARCH)
	}
	const (
		load, jumpIfEqual, jumpIfAtLeast = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE
		// These are offsets in struct seccomp_data, on a little-endian system.
		numberOffset, architectureOffset, firstArgumentOffset = 0, 4, 16
		firstX32Number                                        = 0x40000000
	)
	// Jt and Jf count the instructions to skip. Another architecture's system calls have other numbers, and
	// io_uring can create sockets, so both are denied.
	filter := []unix.SockFilter{
		{Code: load, K: architectureOffset},
		{Code: jumpIfEqual, K: architecture, Jf: 7},
		{Code: load, K: numberOffset},
		{Code: jumpIfAtLeast, K: firstX32Number, Jt: 5},
		{Code: jumpIfEqual, K: unix.SYS_IO_URING_SETUP, Jt: 4},
		{Code: jumpIfEqual, K: unix.SYS_SOCKET, Jf: 4},
		{Code: load, K: firstArgumentOffset},
		{Code: jumpIfEqual, K: unix.AF_UNIX, Jt: 2},
		{Code: jumpIfEqual, K: unix.AF_NETLINK, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}
