//go:build !unix

package disk

// GetDescriptorLimit returns the number of file descriptors that the process may open.
func GetDescriptorLimit() int { return maxDescriptorLimit }
