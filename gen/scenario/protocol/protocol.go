// Package protocol defines the JSON messages between bubgen and the process that runs one scenario.
// It is compiled into both, and imports only the standard library.
package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// The paths of a scenario's files, relative to [Job.Dir].
const (
	WorkspaceDir = "workspace"
	UserHomeDir  = "user"
	AgentHomeDir = "agent"
	TempDir      = "tmp"
	TraceFile    = "trace.json"
)

// A Job is one run of a scenario. The runner reads it from standard input.
type Job struct {
	// Dir is an absolute path without symbolic links. It contains the directories of the run.
	Dir   string
	Turns []Turn
	// ConfigKeys are the top-level keys of the scenario's [config] table, which is already in config.yml.
	ConfigKeys []string
	// Constants are the contents of the scenario's files and stubs. An ID that occurs in one is not masked.
	Constants []string
	// Model, if not empty, replaces the brand's model setting.
	Model string
	// User is nil unless turns without a script use the real model.
	User *User
}

// A User is the source of the real model's name, endpoint and credentials.
type User struct {
	Environ []string
	Dir     string
}

// A Turn is one inbound message, and the responses of the model and the stubbed tools.
type Turn struct {
	Content string
	IsGuest bool
	Approve []string
	// Stubs is keyed by declared tool name.
	Stubs map[string]Stub
	// Script is nil if the turn uses Recorded or the real model.
	Script   []Response
	Recorded []RecordedResponse
	// Files are the workspace paths to read after the turn.
	Files []string
}

// A Stub replaces the result of a tool.
type Stub struct {
	Text    string
	IsError bool
}

// A RecordedResponse answers the request whose [Request.ComputeDigest] is Digest.
type RecordedResponse struct {
	Digest   string
	Response Response
}

// An Exchange is one model request with its response. Paths, identifiers, times and secrets are masked in both.
type Exchange struct {
	Request  Request  `json:"request"`
	Response Response `json:"response"`
}

// A Request is what a model is sent.
type Request struct {
	Model    string    `json:"model"`
	Options  string    `json:"options,omitempty"`
	System   string    `json:"system,omitempty"`
	Tools    []Tool    `json:"tools,omitempty"`
	Messages []Message `json:"messages,omitempty"`
}

// ComputeDigest returns a hash that is equal for equal requests.
func (r Request) ComputeDigest() string {
	text, _ := json.Marshal(r) // Strings always marshal.
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:])
}

// A Tool is a tool definition in a request.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      string `json:"schema"`
}

// A Message is one element of a request's conversation.
type Message struct {
	Role  string `json:"role"`
	Text  string `json:"text,omitempty"`
	Calls []Call `json:"calls,omitempty"`
}

// A Call is a tool call. Arguments is a string because a model may produce malformed JSON.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// A Response is a model's answer to one request.
type Response struct {
	Text      string `json:"text,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	Usage     Usage  `json:"usage,omitzero"`
}

// Usage counts tokens. It is convertible to bub.Usage.
type Usage struct {
	InputTokens      int `json:"input_tokens"`
	CachedTokens     int `json:"cached_tokens"`
	OutputTokens     int `json:"output_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
}
