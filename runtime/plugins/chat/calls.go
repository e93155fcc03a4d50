package chat

import (
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/chat/internal/styled"
)

// maxCollapsedCalls limits the finished calls that can still be expanded.
const maxCollapsedCalls = 20

// A callState holds everything that is displayed of one tool call.
type callState struct {
	call bub.ToolCall
	// isAnnounced is true once the call's event has arrived. A comma command has no such event.
	isAnnounced bool
	// isExpanded removes the limits on the displayed lines.
	isExpanded bool
	// output is the latest live output.
	output string
	diffs  []fileDiff
	// steps are the calls of the subagent that this call runs.
	steps callList
	// result is nil while the call is running.
	result *bub.ToolResult
}

// A callList holds calls in the order in which they started.
type callList []*callState

// getOrAddCall returns the running call with the ID of call, and adds it if there is none.
func (l *callList) getOrAddCall(call bub.ToolCall) *callState {
	for _, state := range slices.Backward(*l) {
		if state.call.ID == call.ID && state.result == nil {
			return state
		}
	}
	state := &callState{call: call}
	*l = append(*l, state)
	return state
}

// handleProgress records an update from a running call of the turn.
func (f *feed) handleProgress(progress bub.ToolProgress, workspace string) {
	var diffs []fileDiff
	if progress.Change != nil {
		diffs = append(diffs, newFileDiff(progress.Change, workspace))
	}
	f.applyChange(func() {
		calls := &f.calls
		var state *callState
		for _, call := range progress.Calls {
			state = calls.getOrAddCall(call)
			calls = &state.steps
		}
		if state == nil { // A hook has reported progress outside a tool call.
			return
		}
		if state.diffs = append(state.diffs, diffs...); progress.Output != "" {
			state.output = progress.Output
		}
		switch e := derefOrZero(progress.Event); e.Kind {
		case bub.EventToolCall:
			state.steps.getOrAddCall(derefOrZero(e.Call))
		case bub.EventToolResult:
			state.steps.getOrAddCall(derefOrZero(e.Call)).result = new(derefOrZero(e.Result))
		}
	})
}

// finishCall moves state from the running calls to the scrollback.
func (f *feed) finishCall(state *callState) {
	f.calls = slices.DeleteFunc(f.calls, func(other *callState) bool { return other == state })
	renderer := callRenderer{width: f.width, isExpanded: state.isExpanded}
	f.commitRows(sectionOther, renderer.renderCall(state))
	if renderer.hasOmittedLines && !state.isExpanded {
		f.collapsed = append(f.collapsed[max(len(f.collapsed)-maxCollapsedCalls+1, 0):], state)
	}
}

// expandCall toggles the expansion of the running calls or, if none has output, prints the most recent collapsed
// call in full. It reports whether there was such a call.
func (f *feed) expandCall() (found bool) {
	var latest *callState
	f.applyChange(func() {
		for _, state := range f.calls {
			if state.output != "" || len(state.steps) > 0 {
				state.isExpanded, found = !state.isExpanded, true
			}
		}
		if last := len(f.collapsed) - 1; !found && last >= 0 {
			latest, f.collapsed, found = f.collapsed[last], f.collapsed[:last], true
		}
	})
	if latest != nil {
		f.printRows(func(width int) []styled.Line {
			return (&callRenderer{width: width, isExpanded: true}).renderCall(latest)
		})
	}
	return found
}
