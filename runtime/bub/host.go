package bub

import (
	"context"
	"strings"

	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/skill"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Host is a plugin's interface to the running agent. A constructor receives it, and may call
// only Brand, Home, Workspace and Settings. The other methods are available once every plugin
// has been constructed.
type Host interface {
	// Brand returns the agent's identity from its manifest.
	Brand() Brand
	// Home returns the directory of the agent's own files. It may not exist yet.
	Home() string
	// Workspace is the process's workspace: an absolute path with symbolic links
	// resolved. Code that runs in a turn uses [State.Workspace], which may differ.
	Workspace() string
	// Settings returns the agent's settings and environment.
	Settings() Settings

	// Tapes returns the tape store, and opens it on first use.
	Tapes(ctx context.Context) (tape.Store, error)
	// Records returns the record store, and opens it on first use.
	Records(ctx context.Context) (record.Store, error)
	// WithSession calls f with the tape of session id while holding the session's lock. If ctx
	// derives from a turn of that session, f shares the turn's lock and tape.
	WithSession(ctx context.Context, id SessionID, f func(context.Context, *tape.Tape) error) error
	// Steering removes and returns the messages admitted with [AdmitSteer] to the running turn of
	// session id.
	Steering(ctx context.Context, id SessionID) ([]*Envelope, error)

	// Tools returns the tools that the model may call in the turn of state, sorted by name.
	Tools(ctx context.Context, state *State) ([]Tool, error)
	// CallTool runs one of those tools between the BeforeToolCall and AfterToolCall hooks.
	// call.Name may be the declared name or its [ModelToolName]; the hooks receive the declared
	// name. Every failure, including an unknown name, is returned in [ToolResult.Err].
	CallTool(ctx context.Context, state *State, call *ToolCall) *ToolResult

	// Skills returns the skills of workspace (in a turn, [State.Workspace]), the
	// user's and the built-in ones, in that order of precedence, sorted by name.
	Skills(workspace string) []skill.Skill
	// SkillDir returns the directory of s. A built-in skill is unpacked on first use.
	SkillDir(s skill.Skill) (string, error)

	// Send delivers an outbound message through the DispatchOutbound hook.
	Send(ctx context.Context, message *Envelope) error
	// Run processes message in a turn of its own, without batching, and yields the turn's events.
	// The stream ends with an [EventFinal], or with an error if the turn failed. A dropped or
	// steered message yields nothing, and a duplicate of a recent ID yields the recorded outcome.
	Run(ctx context.Context, message *Envelope) Stream
	// Serve runs the named channels and the background services, as the gateway command does. It
	// returns when ctx is canceled or those channels have stopped.
	Serve(ctx context.Context, channels ...string) error
	// Load returns the current number of turns and queued messages. It is inexpensive, and safe to
	// call at any time.
	Load() Load
}

// Load is a snapshot of the process's workload.
type Load struct {
	// Running is the number of turns in progress, and Waiting the number of queued messages.
	Running, Waiting int
}

// A Brand is an agent's identity, as declared in its manifest.
type Brand struct {
	Name, Version, Description string
	// Namespace determines the prefix of environment variables and the name of the home directory.
	Namespace string
}

// Var returns the brand's environment variable for name, such as "ACME_BOT_HOME" for "HOME".
func (b Brand) Var(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(b.Namespace + "_" + name))
}

// UserAgent returns the value of the User-Agent header for the agent's HTTP requests.
func (b Brand) UserAgent() string {
	if b.Version == "" {
		return b.Name
	}
	return b.Name + "/" + b.Version
}
