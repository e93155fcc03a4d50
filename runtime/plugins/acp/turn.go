package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

func (s *server) Prompt(ctx context.Context, request sdk.PromptRequest) (sdk.PromptResponse, error) {
	opened, m, err := s.decodeRequest(request)
	if err != nil {
		return sdk.PromptResponse{}, s.toProtocolError(err)
	}
	response, err := s.runTurn(ctx, opened, m, func() {})
	return response, s.toProtocolError(err)
}

func (s *server) Cancel(_ context.Context, request sdk.CancelNotification) error {
	opened, err := s.getSession(request.SessionId)
	if err == nil {
		opened.cancelTurns()
	}
	return s.toProtocolError(err)
}

func (s *server) decodeRequest(request sdk.PromptRequest) (*session, *bub.Envelope, error) {
	opened, err := s.getSession(request.SessionId)
	if err != nil {
		return nil, nil, err
	}
	m, err := opened.decodePrompt(request.Prompt)
	return opened, m, err
}

// runTurn runs m, and sends its events to the client. It calls onEvent before each.
func (s *server) runTurn(ctx context.Context, opened *session, m *bub.Envelope, onEvent func()) (sdk.PromptResponse, error) {
	ctx, cancel := opened.newTurnContext(ctx)
	defer cancel()
	if err := s.recordActivity(context.WithoutCancel(ctx), opened, m.Content); err != nil {
		return sdk.PromptResponse{}, err
	}
	r := &turnReporter{session: opened, calls: newCallReporter(opened), stopReason: sdk.StopReasonEndTurn}
	_, r.isCommand = m.Command()
	defer r.calls.failUnfinishedCalls()
	ctx = bub.WithApprover(bub.WithProgressObserver(ctx, r.calls.reportProgress), r.calls)
	for e, err := range s.host.Run(ctx, m) {
		if err != nil && ctx.Err() != nil {
			return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
		} else if err != nil {
			return sdk.PromptResponse{}, err
		}
		onEvent()
		r.reportEvent(e)
	}
	if r.isCommand { // It may have changed an option.
		options, err := s.listConfigOptions(ctx, opened)
		if err != nil {
			return sdk.PromptResponse{}, err
		}
		opened.sendUpdate(sdk.SessionUpdate{ConfigOptionUpdate: &sdk.SessionConfigOptionUpdate{ConfigOptions: options}})
	}
	return sdk.PromptResponse{StopReason: r.stopReason}, nil
}

// A turnReporter converts the events of one turn to session updates.
type turnReporter struct {
	session    *session
	calls      *callReporter
	isCommand  bool
	stopReason sdk.StopReason
}

func (r *turnReporter) reportEvent(e bub.Event) {
	switch e.Kind {
	case bub.EventText:
		if !r.isCommand {
			r.sendText(e.Text)
		}
	case bub.EventReasoning:
		r.session.sendUpdate(sdk.UpdateAgentThoughtText(e.Text))
	case bub.EventToolCall:
		r.calls.reportStart(*e.Call)
	case bub.EventToolResult:
		r.calls.reportResult(*e.Call, e.Result)
	case bub.EventUsage:
		if e.ContextWindow > 0 {
			used := int64(e.Usage.InputTokens + e.Usage.OutputTokens)
			r.session.sendUpdate(sdk.SessionUpdate{UsageUpdate: &sdk.SessionUsageUpdate{Used: used, Size: int64(e.ContextWindow)}})
		}
	case bub.EventNotice:
		if r.sendText("\n\n> " + e.Text + "\n\n"); e.Err != nil {
			r.stopReason = sdk.StopReasonMaxTokens
		}
	case bub.EventFinal:
		r.reportReplies(e)
	default: // The kernel logs non-fatal errors.
	}
}

// reportReplies sends the replies that differ from the streamed text, such as those of a RenderOutbound hook.
func (r *turnReporter) reportReplies(final bub.Event) {
	for _, reply := range final.Replies {
		switch {
		case reply.Channel != channelName:
		case r.isCommand:
			r.sendText(formatCodeBlock(reply.Content) + "\n")
		case reply.Content != final.Text:
			r.sendText("\n\n" + reply.Content)
		}
	}
}

func (r *turnReporter) sendText(text string) { r.session.sendUpdate(sdk.UpdateAgentMessageText(text)) }
