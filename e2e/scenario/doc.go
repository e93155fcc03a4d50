// Package scenario tests bubgen test end to end, with a loopback server as the real model.
package scenario
