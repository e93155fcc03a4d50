package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	// maxTools limits the tools of one server, and thereby its list pages.
	maxTools    = 1000
	emptySchema = `{"type":"object","properties":{}}`
)

func (c *client) listTools(ctx context.Context, session *sdk.ClientSession) ([]bub.Tool, error) {
	if capabilities := session.InitializeResult().Capabilities; capabilities == nil || capabilities.Tools == nil {
		return nil, nil
	}
	var listed []*sdk.Tool
	serverTools := map[string]bool{}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if len(listed) == maxTools {
			return nil, fmt.Errorf("server lists more than %d tools", maxTools)
		}
		listed, serverTools[tool.Name] = append(listed, tool), true
	}

	listed = slices.DeleteFunc(listed, func(tool *sdk.Tool) bool { return !c.definition.allowsTool(tool.Name) })
	tools := make([]bub.Tool, len(listed))
	for i, tool := range listed {
		tools[i] = bub.Tool{
			Name:        c.qualifyToolName(tool.Name, serverTools),
			Description: cmp.Or(tool.Description, tool.Title, "MCP tool "+tool.Name),
			Schema:      normalizeSchema(tool.InputSchema),
			Privileged:  !c.definition.Guests,
			ReadOnly:    tool.Annotations != nil && tool.Annotations.ReadOnlyHint,
			Run: func(ctx context.Context, _ *bub.State, arguments json.RawMessage) (string, error) {
				return c.callTool(ctx, tool.Name, arguments)
			},
		}
	}
	return tools, nil
}

// normalizeSchema returns inputSchema as an object schema with properties, which providers require.
func normalizeSchema(inputSchema any) json.RawMessage {
	schema, _ := inputSchema.(map[string]any)
	if kind, ok := schema["type"]; schema == nil || ok && kind != "object" {
		return json.RawMessage(emptySchema)
	}
	schema = maps.Clone(schema) // The SDK keeps the original.
	delete(schema, "$schema")
	if schema["type"] = "object"; schema["properties"] == nil {
		schema["properties"] = struct{}{}
	}
	if schema["required"] == nil {
		delete(schema, "required")
	}
	text, _ := json.Marshal(schema) // It was decoded from JSON.
	return text
}

// callTool calls tool. The server validates arguments against its own schema.
func (c *client) callTool(ctx context.Context, tool string, arguments json.RawMessage) (string, error) {
	params := &sdk.CallToolParams{Name: tool}
	if arguments = bytes.TrimSpace(arguments); len(arguments) > 0 && string(arguments) != "null" {
		if arguments[0] != '{' || !json.Valid(arguments) {
			return "", bub.Errorf(bub.ErrorInvalidInput, "the arguments must be one JSON object")
		}
		params.Arguments = arguments
	}
	timeout := toDuration(c.cfg.CallTimeoutSeconds)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError{timeout, "mcp.call_timeout_seconds"})
	defer cancel()

	result, err := c.sendRequest(ctx, params)
	if errors.Is(err, sdk.ErrSessionMissing) {
		// The server restarted and rejected the call, so a retry is safe. After any other error the tool may have
		// run.
		result, err = c.sendRequest(ctx, params)
	}
	if err != nil {
		return "", bub.Errorf(bub.ErrorTool, "MCP server %s: %w", c.name, cmp.Or(context.Cause(ctx), c.sanitizeError(err)))
	}
	text, media := convertResult(result)
	bub.AttachMedia(ctx, media...)
	if result.IsError {
		return "", bub.Errorf(bub.ErrorTool, "%s", cmp.Or(text, "tool failed without an error message"))
	}
	return cmp.Or(text, "ok"), nil
}

// sendRequest sends one request. If the connection has closed, it waits until runConnection has recorded that, so
// that the next request reconnects.
func (c *client) sendRequest(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	s, err := c.awaitSession(ctx)
	if err != nil {
		return nil, err
	}
	result, err := s.session.CallTool(ctx, params)
	if errors.Is(err, sdk.ErrSessionMissing) || errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, io.EOF) {
		select {
		case <-s.disconnected:
			if !errors.Is(err, sdk.ErrSessionMissing) {
				err = cmp.Or(c.getStatus().err, err) // It includes the server's stderr summary.
			}
		case <-ctx.Done():
		}
	}
	return result, err
}
