package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/stdiorpc"
)

const (
	// serveChannel is the channel of a client's messages, and the prefix of their sessions.
	serveChannel = "mcp"
	// serveDepthVar names the variable that counts a process's ancestors that run mcp serve.
	serveDepthVar = "MCP_SERVE_DEPTH"
	maxServeDepth = 3
)

// A server answers the requests of one MCP client.
type server struct {
	host       bub.ServerHost
	isOperator bool
	// chatID identifies the session of the client's direct tool calls.
	chatID string
}

func (p *Plugin) newServeCommand() *cobra.Command {
	var isOperator bool
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve this agent to an MCP client on standard input and output", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, ok := p.host.(bub.ServerHost)
			if !ok {
				return errors.New("the host does not implement bub.ServerHost")
			}
			conn := stdiorpc.Open(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), func(message []byte) error {
				_, err := jsonrpc.DecodeMessage(message)
				return err
			})
			defer conn.Close()
			if err := p.incrementServeDepth(); err != nil {
				return err
			}
			s := &server{host, isOperator, rand.Text()}
			// Canceling the command ends conn, which cancels the running requests.
			return s.newSDKServer().Run(context.WithoutCancel(cmd.Context()), &sdk.IOTransport{Reader: conn, Writer: conn})
		},
	}
	cmd.Flags().BoolVar(&isOperator, "operator", false, "give the client an operator's rights, including the privileged tools")
	return cmd
}

// incrementServeDepth sets serveDepthVar for the servers that this process starts, and fails at maxServeDepth. An
// agent that is listed among its own servers would otherwise start processes without limit.
func (p *Plugin) incrementServeDepth() error {
	depth, _ := strconv.Atoi(p.host.Settings().Getenv(serveDepthVar)) // An unset variable is 0.
	if depth >= maxServeDepth {
		return bub.Errorf(bub.ErrorConfig, "mcp serve is nested more than %d levels deep; remove this agent from its own MCP servers", maxServeDepth)
	}
	definitions, _ := p.getDefinitions() // initClients logs the error.
	for name, d := range definitions {
		env := map[string]string{serveDepthVar: strconv.Itoa(depth + 1)}
		maps.Copy(env, d.Env)
		d.Env = env
		definitions[name] = d
	}
	return nil
}

func (s *server) newSDKServer() *sdk.Server {
	brand := s.host.Brand()
	sdkServer := sdk.NewServer(&sdk.Implementation{Name: brand.Name, Version: cmp.Or(brand.Version, "0")}, &sdk.ServerOptions{
		Instructions: brand.Description,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}, Prompts: &sdk.PromptCapabilities{}},
	})
	// Tools and skills can change between requests, so they are not registered with the SDK.
	sdkServer.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			switch request := request.(type) {
			case *sdk.ListToolsRequest:
				return s.listTools(ctx)
			case *sdk.CallToolRequest:
				return s.callTool(ctx, request)
			case *sdk.ListPromptsRequest:
				return s.listPrompts(ctx)
			case *sdk.GetPromptRequest:
				return s.getPrompt(ctx, request.Params)
			}
			return next(ctx, method, request)
		}
	})
	return sdkServer
}

// newMessage returns a message from the client, in the session "mcp:chatID". Its content is never a comma command.
// A guest's session is "mcp:guest/chatID", so that a guest cannot read or extend an operator's conversation.
func (s *server) newMessage(chatID, content string) *bub.Envelope {
	if !s.isOperator {
		chatID = "guest/" + chatID
	}
	return &bub.Envelope{Channel: serveChannel, ChatID: chatID, SenderID: "client", Content: content, Operator: s.isOperator, Literal: true}
}

// newTemporaryMessage returns a message whose session has no lock, for requests that must not wait for a tool call.
func (s *server) newTemporaryMessage() *bub.Envelope {
	m := s.newMessage(s.chatID, "")
	m.SessionID = bub.SessionID("temp/" + rand.Text())
	return m
}

// toProtocolError returns err, which may be nil, as a JSON-RPC error with the agent's secrets masked.
func (s *server) toProtocolError(err error) error {
	if err == nil {
		return nil
	}
	response := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: s.host.Settings().Redact(err.Error())}
	if kind := bub.KindOf(err); kind == bub.ErrorNotFound || kind == bub.ErrorInvalidInput {
		response.Code = jsonrpc.CodeInvalidParams
	}
	return response
}
