package kernel

import (
	"context"
	"path/filepath"
	"reflect"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/internal/recordfile"
	"github.com/bubgen/bubgen/runtime/kernel/internal/inbound"
	"github.com/bubgen/bubgen/runtime/kernel/internal/routing"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/kernel/internal/turn"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

// newDefaultHooks returns the kernel's implementation of each hook that is tagged "default".
func newDefaultHooks(router *routing.Router, home string) bub.Hooks {
	return bub.Hooks{
		ResolveSession: func(_ context.Context, in bub.MessageArgs) (bub.SessionID, error) {
			return inbound.DefaultSessionID(in.Message), nil
		},
		AdmitMessage: func(context.Context, bub.AdmitArgs) (bub.Admission, error) {
			return bub.AdmitFollowUp, nil
		},
		BuildPrompt: func(_ context.Context, in bub.TurnArgs) (bub.Prompt, error) {
			return turn.DefaultPrompt(in.Message), nil
		},
		RunModelStream: func(context.Context, bub.ModelArgs) (bub.Stream, error) {
			return nil, hook.Site("kernel.RunModelStream").WrapError(turn.ErrNoModel)
		},
		DispatchOutbound: func(ctx context.Context, in bub.MessageArgs) (err error) {
			site := hook.Site("kernel.DispatchOutbound")
			defer hook.Recover(&site, &err)
			if err := router.SendToChannel(ctx, in.Message); err != nil {
				return site.WrapError(err)
			}
			return nil
		},
		ProvideTapeStore: func(context.Context, bub.NoArgs) (tape.Store, error) {
			return new(tape.Memory), nil
		},
		ProvideRecordStore: func(context.Context, bub.NoArgs) (record.Store, error) {
			return recordfile.New(filepath.Join(home, "records")), nil
		},
		ProvideSteeringInbox: func(context.Context, bub.NoArgs) (bub.SteeringInbox, error) {
			return stores.NewMemoryInbox(), nil
		},
	}
}

// isReplaced reports whether the wiring assigned table a function other than
// original. Functions are not comparable, so it compares their code pointers.
func isReplaced[Table any](table, original Table) bool {
	return reflect.ValueOf(table).Pointer() != reflect.ValueOf(original).Pointer()
}
