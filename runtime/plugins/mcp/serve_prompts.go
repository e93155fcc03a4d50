package mcp

import (
	"context"
	"encoding/json"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// skillTool renders the prompts, so that its hooks and the tool policy apply to them.
	skillTool       = "skill"
	requestArgument = "request"
)

// listPrompts returns a prompt for each skill, or none if the client may not call skillTool.
func (s *server) listPrompts(ctx context.Context) (*sdk.ListPromptsResult, error) {
	result := &sdk.ListPromptsResult{CacheScope: "private", Prompts: []*sdk.Prompt{}}
	tools, err := s.listAgentTools(ctx)
	if containsTool(tools, skillTool) {
		for _, skill := range s.host.Skills(s.host.Workspace()) {
			result.Prompts = append(result.Prompts, &sdk.Prompt{
				Name: skill.Name, Description: skill.Description,
				Arguments: []*sdk.PromptArgument{{Name: requestArgument, Description: "The task to apply the skill to."}},
			})
		}
	}
	return result, s.toProtocolError(err)
}

// getPrompt returns a skill's instructions, followed by the argument requestArgument.
func (s *server) getPrompt(ctx context.Context, params *sdk.GetPromptParams) (*sdk.GetPromptResult, error) {
	if strings.TrimSpace(params.Name) == "" { // The tool would list the skills.
		return nil, s.toProtocolError(bub.Errorf(bub.ErrorInvalidInput, "name is empty"))
	}
	var text string
	err := s.host.WithState(ctx, s.newTemporaryMessage(), func(ctx context.Context, state *bub.State) error {
		arguments, err := json.Marshal(map[string]string{"name": params.Name})
		if err != nil {
			return err
		}
		result := s.host.CallTool(ctx, state, &bub.ToolCall{Name: skillTool, Arguments: arguments})
		text = strings.TrimSpace(result.Text + "\n\n" + params.Arguments[requestArgument])
		return result.Err
	})
	return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: &sdk.TextContent{Text: text}}}}, s.toProtocolError(err)
}
