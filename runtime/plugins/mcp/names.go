package mcp

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	namePrefix = "mcp."
	// maxNameLength is the longest tool name that every provider accepts.
	maxNameLength = 64
)

// A namer derives the tool names of one server. The names do not depend on other servers' state or tools.
type namer struct {
	name string
	// allServers holds the name of every configured server.
	allServers []string
}

// qualifyToolName returns "mcp.SERVER_TOOL", without repeating a SERVER_ prefix. A name that providers would
// reject, or that could collide, is truncated and gets a hash suffix. serverTools is the set of the server's tool
// names.
func (n namer) qualifyToolName(tool string, serverTools map[string]bool) string {
	name, ambiguous := n.name+"_"+tool, serverTools[n.name+"_"+tool]
	if strings.HasPrefix(tool, n.name+"_") {
		name, ambiguous = tool, false
	}
	// Of the servers "git" and "git_hub", the longer owns "git_hub_…".
	ambiguous = ambiguous || slices.ContainsFunc(n.allServers, func(other string) bool {
		return len(other) > len(n.name) && strings.HasPrefix(name, other+"_")
	})

	safe := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	maxLength := maxNameLength - len(namePrefix)
	if safe == name && len(name) <= maxLength && !ambiguous {
		return namePrefix + name
	}
	sum := sha256.Sum256([]byte(n.name + "\x00" + tool))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return namePrefix + safe[:min(len(safe), maxLength-len(suffix))] + suffix
}
