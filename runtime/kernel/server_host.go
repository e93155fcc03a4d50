package kernel

import (
	"cmp"
	"context"
	"errors"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
	"github.com/bubgen/bubgen/runtime/tape"
)

var _ bub.ServerHost = (*host)(nil)

func (h *host) HasModel() bool { return h.hasModel }

func (h *host) WithState(ctx context.Context, message *bub.Envelope, f func(context.Context, *bub.State) error) error {
	m, hooks := new(*message), h.Stores.Hooks
	if err := h.ResolveMessage(ctx, m); err != nil {
		return err
	}
	ctx = stores.WithTurnMessage(workspace.NewContext(ctx, m.Workspace), m)
	return h.WithSession(ctx, m.SessionID, func(ctx context.Context, sessionTape *tape.Tape) error {
		state := &bub.State{Message: m, Session: m.SessionID, Workspace: cmp.Or(m.Workspace, h.workspace), Tape: sessionTape, Clock: h.Stores.Now}
		if err := hooks.LoadState.Call(ctx, bub.TurnArgs{Message: m, Session: m.SessionID, State: state}); err != nil {
			return err
		}
		err := f(ctx, state)
		return errors.Join(err, hooks.SaveState.Call(context.WithoutCancel(ctx), bub.OutputArgs{Message: m, Session: m.SessionID, State: state}))
	})
}
