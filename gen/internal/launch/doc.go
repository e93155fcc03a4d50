// Package launch replaces the current process with a built agent.
package launch
