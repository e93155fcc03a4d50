// Package manual runs the commands shown in the pages under docs/ against real binaries. Loopback fakes replace
// external services.
package manual
