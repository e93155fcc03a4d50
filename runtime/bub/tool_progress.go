package bub

import "context"

// ToolProgress is an update from a running tool call. It is displayed to the user, and is neither sent to the
// model nor stored. Exactly one of Output, Change and Event is set.
type ToolProgress struct {
	// Calls is set by the kernel. Its last element is the call that reported the update, and the others are the
	// calls that enclose it, such as a subagent's, outermost first.
	Calls []ToolCall
	// Output is the most recent part of the call's output. It replaces the Output of earlier updates.
	Output string
	// Change is a file change that the call has made.
	Change *FileChange
	// Event is an event of the subagent that the call runs.
	Event *Event
}

// A FileChange holds a file's complete content before and after a write.
type FileChange struct {
	// Path is absolute.
	Path     string
	Old, New string
	// Created is true if the file did not exist.
	Created bool
}

// A ProgressObserver receives [ToolProgress] updates. It is called concurrently, on the tools' goroutines, so it
// must not block.
type ProgressObserver func(ToolProgress)

type progressObserverKey struct{}

// WithProgressObserver returns a context for [Host.Run] whose turn, subagents included, sends the progress of its
// tool calls to observer, with the agent's secrets masked.
func WithProgressObserver(ctx context.Context, observer ProgressObserver) context.Context {
	return context.WithValue(ctx, progressObserverKey{}, observer)
}

// ProgressObserverFromContext returns the observer of ctx, or nil. A tool can test it to skip preparing updates.
func ProgressObserverFromContext(ctx context.Context) ProgressObserver {
	observer, _ := ctx.Value(progressObserverKey{}).(ProgressObserver)
	return observer
}

// ReportProgress sends progress to the turn's observer, if it has one. ctx must derive from the tool's context.
func ReportProgress(ctx context.Context, progress ToolProgress) {
	if observer := ProgressObserverFromContext(ctx); observer != nil {
		observer(progress)
	}
}
