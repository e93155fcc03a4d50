//go:build unix

package disk

import "syscall"

// GetDescriptorLimit returns the number of file descriptors that the process may open.
func GetDescriptorLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return maxDescriptorLimit
	}
	return int(min(limit.Cur, maxDescriptorLimit))
}
