package acp

import (
	"context"
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	planTool   = "update_plan"
	planSchema = `{"type":"object","properties":{"plan":{"type":"array","items":{"type":"object","properties":{` +
		`"step":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},` +
		`"required":["step","status"]}}},"required":["plan"]}`
)

type planArgs struct {
	Plan []struct {
		Step   string `json:"step"`
		Status string `json:"status"`
	} `json:"plan"`
}

// ProvideTools returns update_plan in the turns of an ACP client.
func (*Plugin) ProvideTools(state *bub.State) []bub.Tool {
	if state.Message == nil || state.Message.Channel != channelName {
		return nil
	}
	// The tool only validates its arguments. The plan is sent with the call's result, in a turn and in a replay.
	return []bub.Tool{bub.Bind(bub.Tool{
		Name: planTool, Description: "Show the user your plan for a task of several steps. Pass every step each time.", Schema: json.RawMessage(planSchema),
	}, func(context.Context, *bub.State, planArgs) (string, error) { return "ok", nil })}
}

// sendPlan sends the plan in the arguments of a call of planTool.
func (s *session) sendPlan(arguments json.RawMessage) {
	var in planArgs
	if json.Unmarshal(arguments, &in) != nil {
		return
	}
	entries := make([]sdk.PlanEntry, len(in.Plan))
	for i, item := range in.Plan {
		entries[i] = sdk.PlanEntry{Content: item.Step, Status: sdk.PlanEntryStatus(item.Status), Priority: sdk.PlanEntryPriorityMedium}
	}
	s.sendUpdate(sdk.UpdatePlan(entries...))
}
