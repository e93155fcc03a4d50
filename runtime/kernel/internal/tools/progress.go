package tools

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
)

// withCallProgress returns the context for running call. Its observer prepends call to [bub.ToolProgress.Calls],
// masks secrets, and forwards each update to the observer of ctx.
func (x *Executor) withCallProgress(ctx context.Context, call *bub.ToolCall) context.Context {
	observer := bub.ProgressObserverFromContext(ctx)
	if observer == nil {
		return ctx
	}
	return bub.WithProgressObserver(ctx, func(progress bub.ToolProgress) {
		progress.Calls = append([]bub.ToolCall{*call}, progress.Calls...)
		progress.Output = x.Reporter.Redact(progress.Output)
		if progress.Change != nil {
			change := *progress.Change
			change.Old, change.New = x.Reporter.Redact(change.Old), x.Reporter.Redact(change.New)
			progress.Change = &change
		}
		if progress.Event != nil {
			event := *progress.Event
			event.Text, event.Err = x.Reporter.Redact(event.Text), x.Reporter.ToUserError(event.Err)
			progress.Event = &event
		}
		observer(progress)
	})
}
