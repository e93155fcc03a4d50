package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	runModelTool   = "run_model"
	runModelSchema = `{"type":"object","properties":{` +
		`"prompt":{"type":"string","description":"The message for the agent."},` +
		`"session_id":{"type":"string","description":"Any name. Calls with the same name continue one conversation. Without it, the call starts a new one."}},` +
		`"required":["prompt"],"additionalProperties":false}`
)

type runModelArgs struct {
	Prompt    string `json:"prompt"`
	SessionID string `json:"session_id"`
}

// listAgentTools returns the tools that the client may call directly.
func (s *server) listAgentTools(ctx context.Context) (tools []bub.Tool, err error) {
	err = s.host.WithState(ctx, s.newTemporaryMessage(), func(ctx context.Context, state *bub.State) error {
		tools, err = s.host.Tools(ctx, state)
		return err
	})
	return tools, err
}

func containsTool(tools []bub.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t bub.Tool) bool { return bub.ModelToolName(t.Name) == bub.ModelToolName(name) })
}

func (s *server) listTools(ctx context.Context) (*sdk.ListToolsResult, error) {
	tools, err := s.listAgentTools(ctx)
	if s.host.HasModel() {
		tools = slices.DeleteFunc(tools, func(t bub.Tool) bool { return bub.ModelToolName(t.Name) == runModelTool })
		tools = slices.Insert(tools, 0, s.newRunModelTool(nil))
	}
	result := &sdk.ListToolsResult{CacheScope: "private", Tools: []*sdk.Tool{}}
	for _, t := range tools {
		schema := t.Schema
		if len(schema) == 0 {
			schema = json.RawMessage(emptySchema)
		}
		result.Tools = append(result.Tools, &sdk.Tool{
			Name: bub.ModelToolName(t.Name), Description: t.Description, InputSchema: schema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: t.ReadOnly},
		})
	}
	return result, s.toProtocolError(err)
}

// callTool returns a protocol error for an unknown tool, and any failure of the call as its result.
func (s *server) callTool(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	call := &bub.ToolCall{ID: rand.Text(), Name: request.Params.Name, Arguments: request.Params.Arguments}
	if len(call.Arguments) == 0 {
		call.Arguments = json.RawMessage("{}")
	}
	result := new(bub.ToolResult)
	if call.Name == runModelTool && s.host.HasModel() {
		result.Text, result.Err = s.newRunModelTool(request).Run(ctx, nil, call.Arguments)
		return encodeResult(result), nil
	}
	err := s.host.WithState(ctx, s.newMessage(s.chatID, ""), func(ctx context.Context, state *bub.State) error {
		tools, err := s.host.Tools(ctx, state)
		if err != nil {
			return err
		}
		if !containsTool(tools, call.Name) {
			return bub.Errorf(bub.ErrorNotFound, "unknown tool %.100q", call.Name)
		}
		result = s.host.CallTool(ctx, state, call)
		return nil
	})
	return encodeResult(result), s.toProtocolError(err)
}

// newRunModelTool returns the tool that runs a turn, and reports its text and tool calls as the progress of request.
func (s *server) newRunModelTool(request *sdk.CallToolRequest) bub.Tool {
	brand := s.host.Brand()
	description := strings.TrimSpace("Send a message to the agent " + brand.Name + ", and return its reply. " + brand.Description)
	tool := bub.Tool{Name: runModelTool, Description: description, Schema: json.RawMessage(runModelSchema)}
	return bub.Bind(tool, func(ctx context.Context, _ *bub.State, in runModelArgs) (string, error) {
		if strings.TrimSpace(in.Prompt) == "" {
			return "", bub.Errorf(bub.ErrorInvalidInput, "prompt is empty")
		}
		reportProgress := newProgressReporter(ctx, request)
		var replies []string
		var incompleteErr error
		for e, err := range s.host.Run(ctx, s.newMessage(cmp.Or(in.SessionID, rand.Text()), in.Prompt)) {
			switch {
			case err != nil:
				return "", err
			case e.Kind == bub.EventNotice && e.Err != nil:
				incompleteErr = e.Err
			case e.Kind == bub.EventText:
				reportProgress(e.Text)
			case e.Kind == bub.EventToolCall:
				reportProgress("Calling " + e.Call.Name + "\n")
			}
			for _, reply := range e.Replies {
				replies = append(replies, reply.Content)
			}
		}
		return strings.Join(replies, "\n\n"), incompleteErr
	})
}

// newProgressReporter returns a function that sends a progress notification if request has a progress token.
func newProgressReporter(ctx context.Context, request *sdk.CallToolRequest) func(message string) {
	token, count := request.Params.GetProgressToken(), 0.0
	return func(message string) {
		if count++; token != nil {
			// A write error ends the connection, which cancels ctx.
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message})
		}
	}
}

func encodeResult(result *bub.ToolResult) *sdk.CallToolResult {
	content := []sdk.Content{&sdk.TextContent{Text: result.String()}}
	for _, part := range result.Media {
		switch name := cmp.Or(part.Name, "attachment"); {
		case len(part.Data) == 0:
			content = append(content, &sdk.ResourceLink{URI: part.URL, Name: name, MIMEType: part.MIME})
		case strings.HasPrefix(part.MIME, "image/"):
			content = append(content, &sdk.ImageContent{Data: part.Data, MIMEType: part.MIME})
		case strings.HasPrefix(part.MIME, "audio/"):
			content = append(content, &sdk.AudioContent{Data: part.Data, MIMEType: part.MIME})
		default:
			content = append(content, &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "attachment:" + name, MIMEType: part.MIME, Blob: part.Data}})
		}
	}
	return &sdk.CallToolResult{Content: content, IsError: result.Err != nil}
}
