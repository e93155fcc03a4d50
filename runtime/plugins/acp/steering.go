package acp

import (
	"context"
	"encoding/json"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
)

// steeringMethod is the protocol extension that adds a prompt to the running turn.
const steeringMethod = "_session/steering"

// steeringKey marks the context of a steering request. Its value is the request's session.
type steeringKey struct{}

type steeringResponse struct {
	Outcome string `json:"outcome"`
}

// AdmitMessage passes the prompt of a steering request to the running turn.
func (*Plugin) AdmitMessage(ctx context.Context, message *bub.Envelope) (bub.Admission, error) {
	if message.Channel == channelName && ctx.Value(steeringKey{}) == message.ChatID {
		return bub.AdmitSteer, nil
	}
	return bub.AdmitFollowUp, hook.Skip
}

// HandleExtensionMethod answers a steering request once the running turn has consumed the prompt, or the prompt has
// started a turn, which then continues in the background.
func (s *server) HandleExtensionMethod(_ context.Context, method string, params json.RawMessage) (any, error) {
	if method != steeringMethod {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.PromptRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, s.toProtocolError(&bub.Error{Kind: bub.ErrorInvalidInput, Err: err})
	}
	opened, m, err := s.decodeRequest(request)
	if err != nil {
		return nil, s.toProtocolError(err)
	}
	outcomes := make(chan string, 2)
	go func() {
		ctx := context.WithValue(s.lifetimeCtx, steeringKey{}, m.ChatID)
		response, err := s.runTurn(ctx, opened, m, sync.OnceFunc(func() { outcomes <- "startedNewTurn" }))
		if err != nil {
			opened.sendUpdate(sdk.UpdateAgentMessageText("\n\n> " + s.host.Settings().Redact(err.Error()) + "\n\n"))
		}
		if response.StopReason == sdk.StopReasonEndTurn {
			outcomes <- "injected"
		} else {
			outcomes <- "failed"
		}
	}()
	return steeringResponse{<-outcomes}, nil
}
