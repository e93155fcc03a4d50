package turn

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/journal"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/tape"
)

// RenderAnswer returns the outcome of a turn of m that was interrupted after answer was appended to its tape. It
// calls LoadState and RenderOutbound, and neither the model nor SaveState. The caller holds the session's lock.
func (r *Runner) RenderAnswer(ctx context.Context, m *bub.Envelope, answer string) journal.Outcome {
	ctx = stores.WithTurnWriter(ctx, &stores.TurnWriter{Session: m.SessionID})
	p := &pipeline{hooks: r.Hooks, state: &bub.State{Message: m, Session: m.SessionID, Workspace: r.DefaultWorkspace}}
	err := r.WithTape(ctx, m.SessionID, func(ctx context.Context, sessionTape *tape.Tape) error {
		if err := p.loadState(ctx, sessionTape); err != nil {
			return err
		}
		return p.renderReplies(ctx, bub.OutputArgs{Message: m, Session: m.SessionID, State: p.state, Output: bub.Output(answer)}, bub.ReplyAnswer)
	})
	if err != nil {
		return r.Reporter.FailTurn(ctx, bub.StageTurn, err, m)
	}
	return journal.Outcome{Output: answer, Replies: p.replies}
}
