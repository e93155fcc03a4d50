// Package gateway tests that an agent loses no data when processes, disks, databases, providers and plugins fail.
// It has only tests, most of which run real binaries on Linux.
//
// The tests use few iterations by default. For the full counts and the capacity figures, run:
//
//	go test ./e2e/gateway -full -v -timeout 1h
package gateway
