package runner

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel"
)

// An observer replaces an agent's model, stores and channels, and traces its turns.
type observer struct {
	// provider is nil unless the job uses the real model.
	provider *provider

	mu     sync.Mutex
	masker *masker
	// schemas holds the schema of each tool that ProvideTools has returned, by declared name.
	schemas map[string]json.RawMessage
	// turn holds the responses that the current turn has not used yet.
	turn  protocol.Turn
	trace *protocol.TurnTrace
	// executed holds the calls that have run, and have not reached AfterToolCall.
	executed  []protocol.Call
	callCount int
}

func (o *observer) beginTurn(turn protocol.Turn) *protocol.TurnTrace {
	o.mu.Lock()
	defer o.mu.Unlock()
	turn.Recorded = slices.Clone(turn.Recorded)
	o.turn, o.trace = turn, new(protocol.TurnTrace)
	return o.trace
}

// instrumentDistribution returns d with the kernel's own stores, no channels, and o as its model.
func (o *observer) instrumentDistribution(d kernel.Distribution) kernel.Distribution {
	wire := d.Wire
	d.Wire = func(w *kernel.Wiring) error {
		hooks := w.Hooks()
		defaults := *hooks
		if err := wire(w); err != nil {
			return err
		}
		hooks.ProvideTapeStore, hooks.ProvideRecordStore = defaults.ProvideTapeStore, defaults.ProvideRecordStore
		hooks.ProvideSteeringInbox, hooks.ProvideChannels = defaults.ProvideSteeringInbox, nil
		hooks.DispatchOutbound = func(context.Context, bub.MessageArgs) error { return nil }
		o.instrumentModel(hooks)
		o.instrumentTools(hooks)
		return nil
	}
	return d
}

func (o *observer) instrumentTools(hooks *bub.Hooks) {
	provideTools, afterToolCall := hooks.ProvideTools, hooks.AfterToolCall
	hooks.ProvideTools = func(ctx context.Context, args bub.StateArgs) ([][]bub.Tool, error) {
		provided, err := provideTools.Call(ctx, args)
		tools := slices.Concat(provided...)
		o.mu.Lock()
		defer o.mu.Unlock()
		for i, tool := range slices.Backward(tools) { // Of duplicate names, the first is used.
			o.schemas[tool.Name] = tool.Schema
			tools[i].Run = func(ctx context.Context, state *bub.State, arguments json.RawMessage) (string, error) {
				return o.runTool(ctx, state, tool, arguments)
			}
		}
		return [][]bub.Tool{tools}, err
	}
	hooks.AfterToolCall = func(ctx context.Context, args bub.ToolResultArgs) error {
		defer o.recordResult(*args.Call, args.Result)
		return afterToolCall.Call(ctx, args)
	}
}

// runTool runs tool or its stub. The hooks, the policy and the approval have already allowed the call.
func (o *observer) runTool(ctx context.Context, state *bub.State, tool bub.Tool, arguments json.RawMessage) (string, error) {
	o.mu.Lock()
	o.executed = append(o.executed, protocol.Call{Name: tool.Name, Arguments: string(arguments)})
	stub, isStubbed := o.turn.Stubs[tool.Name]
	o.mu.Unlock()
	if !isStubbed {
		return tool.Run(ctx, state, arguments)
	}
	switch err := validateArguments(tool.Schema, arguments); {
	case err != nil:
		return "", err
	case stub.IsError:
		return "", errors.New(stub.Text)
	default:
		return stub.Text, nil
	}
}

// validateArguments returns an error if arguments violate schema. It accepts any arguments for an unsupported schema.
func validateArguments(schema, arguments json.RawMessage) error {
	tool := bub.Bind(bub.Tool{Schema: schema}, func(context.Context, *bub.State, struct{}) (string, error) { return "", nil })
	if _, err := tool.Run(context.Background(), nil, arguments); bub.KindOf(err) == bub.ErrorInvalidInput {
		return err
	}
	return nil
}

// findPendingCall returns the requested call with id that has no result, or nil. The caller holds o.mu.
func (o *observer) findPendingCall(id string) *protocol.CallTrace {
	for _, call := range o.trace.Calls {
		if call.ID == id && call.Result == nil {
			return call
		}
	}
	return nil
}

func (o *observer) recordResult(call bub.ToolCall, result *bub.ToolResult) {
	o.mu.Lock()
	defer o.mu.Unlock()
	traced := o.findPendingCall(call.ID)
	if traced == nil { // A comma command or a plugin made the call.
		traced = &protocol.CallTrace{ID: call.ID}
		o.trace.Calls = append(o.trace.Calls, traced)
	}
	traced.Call, traced.Result = protocol.Call{Name: call.Name, Arguments: string(call.Arguments)}, new(result.String())
	traced.IsInvalid = bub.KindOf(result.Err) == bub.ErrorInvalidInput && validateArguments(o.schemas[call.Name], call.Arguments) != nil
	if i := slices.Index(o.executed, traced.Call); i >= 0 {
		traced.HasRun, o.executed = !traced.IsInvalid, slices.Delete(o.executed, i, i+1)
	}
}

// recordResultEvent records the result of a call of a tool that is not available, for which no hook runs.
func (o *observer) recordResultEvent(e bub.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if traced := o.findPendingCall(e.Call.ID); traced != nil {
		traced.Result = new(e.Result.String())
	}
}
