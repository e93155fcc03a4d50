// Package agent contains end-to-end tests of a built agent. Each test runs the real binary against a loopback
// model.
package agent
