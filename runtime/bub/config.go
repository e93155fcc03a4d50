package bub

import "time"

// Config holds the kernel's settings, which every agent has.
//
//bub:section .
type Config struct {
	// EnabledChannels lists the channels that the gateway runs. "all" selects every configured
	// channel except cli; "!name" excludes a channel.
	EnabledChannels []string `default:"all"`
	// DebounceSeconds is the time without a new message after which a chat's batch is processed.
	DebounceSeconds float64 `default:"1"`
	// MaxWaitSeconds is the maximum time that debouncing delays a batch.
	MaxWaitSeconds float64 `default:"10"`
	// ActiveTimeWindow is the number of seconds after the agent is addressed during which it also
	// processes unaddressed messages.
	ActiveTimeWindow float64 `default:"60"`
	// StreamOutput streams replies incrementally on channels that support it.
	StreamOutput bool
	// MaxTurns is the maximum number of concurrent turns.
	MaxTurns int `default:"1024"`
	// MaxWaiting is the maximum number of queued messages across all sessions. Further messages
	// are rejected as busy.
	MaxWaiting int `default:"10000"`
	// MaxSessionWaiting is the maximum number of queued messages per session. Further messages are
	// rejected as busy.
	MaxSessionWaiting int `default:"64"`
	// MaxMessageMemoryMB is the maximum memory of waiting and running messages, in MiB. Further
	// messages are rejected as busy.
	MaxMessageMemoryMB int `default:"256"`
	// TapeRetentionDays is the number of days after a tape's last entry at which the gateway
	// deletes the tape. 0 retains tapes indefinitely.
	TapeRetentionDays int
	// ShutdownSeconds is the time that running turns have to finish after a shutdown signal.
	ShutdownSeconds float64 `default:"25"`
	// GuestTools lists the privileged tools that are also available in turns not started by an
	// operator.
	GuestTools []string
	// Tools adds to the manifest's tool policy.
	Tools ToolsConfig
	// ProtectSkills keeps a skill on disk from replacing a built-in skill of the same name.
	ProtectSkills bool
	// Verbose sets the log level: 0 for warnings, 1 for info, 2 for debug.
	Verbose int
}

// ToolsConfig holds the settings of the section "tools".
type ToolsConfig struct {
	// Deny lists patterns of tools to remove, in addition to the manifest's.
	Deny []string
	// Confirm lists patterns of tools whose calls need approval, in addition to the manifest's.
	Confirm []string
	// ApprovalTimeout is the time after which an unanswered approval request is denied. 0 is no limit.
	ApprovalTimeout time.Duration `default:"10m"`
}
