package mcp

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bubgen/bubgen/runtime/channel"
)

// keepSubscribed makes mcpClient reopen a subscriptions/listen stream that ends, which the SDK does not. It calls
// onSubscribed whenever the server acknowledges a stream, because tools may have changed while there was none.
func keepSubscribed(mcpClient *sdk.Client, onSubscribed func()) {
	mcpClient.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
				startTime := time.Now()
				result, err := next(ctx, method, request)
				if list, ok := result.(*sdk.ListToolsResult); ok && list != nil {
					list.TTLMs = 0 // The SDK would answer the next refresh from its cache.
				}
				if time.Since(startTime) > maxBackoff {
					backoff = minBackoff
				}
				if method != "subscriptions/listen" || channel.Sleep(ctx, backoff) != nil {
					return result, err
				}
			}
		}
	})
	mcpClient.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "notifications/subscriptions/acknowledged" {
				onSubscribed()
			}
			return next(ctx, method, request)
		}
	})
}
