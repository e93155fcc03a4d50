package protocol

// A Trace is what the runner observed. It writes it to [TraceFile].
type Trace struct {
	// Errors are the failures to start or close the agent.
	Errors []string
	// SettingsError describes the invalid settings. If it is set, no turn has run.
	SettingsError string
	// Settings maps the key of each setting to whether it is locked.
	Settings map[string]bool
	// Tools are the declared names of the plugins' tools, including those that the policy denies.
	Tools []string
	// Model is the user's model setting, if it replaced the brand's.
	Model string
	// Turns ends early after a turn that has an Unanswered request.
	Turns []*TurnTrace
	// Log is the agent's log.
	Log string
}

// A TurnTrace is the outcome of one turn.
type TurnTrace struct {
	Reply, Error string
	// Prompts holds the unmasked text of each request.
	Prompts []string
	// Exchanges are in the order of their responses.
	Exchanges []Exchange
	// Unanswered is the first request for which the script or the recording had no response.
	Unanswered *Request
	// ModelError is the first error of the real model.
	ModelError string
	// Calls are in the order in which they were requested.
	Calls []*CallTrace
	// Files has the content of each of [Turn.Files] that exists.
	Files map[string]string
}

// A CallTrace is a requested tool call and its outcome.
type CallTrace struct {
	Call
	ID string
	// HasRun is true if the tool or its stub was executed.
	HasRun bool
	// IsInvalid is true if the call failed because its arguments violate the tool's schema.
	IsInvalid bool
	// Result is the text for the model, or nil if the call did not finish.
	Result *string
}
