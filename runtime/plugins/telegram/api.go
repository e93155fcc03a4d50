package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

// An apiClient calls the Telegram Bot API.
type apiClient struct {
	*channel.Connector

	// Telegram allows 1 message per second in a chat, 20 per minute in a group, and 30 per second in total.
	chatLimiter, groupLimiter, globalLimiter channel.Limiter
}

// An apiError is the body of a Bot API error response.
type apiError struct {
	Code        int    `json:"error_code"`
	Description string `json:"description"`
	Parameters  struct {
		RetryAfter int   `json:"retry_after"`
		MigrateTo  int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

func (r *apiError) Error() string {
	return fmt.Sprintf("Telegram returned status %d: %s", r.Code, r.Description)
}

// getBotPath returns the URL path segment that contains the token.
func (a *apiClient) getBotPath() string { return "/bot" + url.PathEscape(a.Token.Reveal()) }

// callOnce calls method without retrying, and decodes its result into result unless result is nil.
func (a *apiClient) callOnce(ctx context.Context, method string, body channel.Body, result any) error {
	response, err := a.Client.Do(ctx, channel.Request{
		URL: a.APIBase + a.getBotPath() + "/" + method, Body: body, Timeout: pollTimeout + 30*time.Second,
	})
	if err != nil {
		return err
	}
	// A malformed token results in status 404.
	if response.Status == http.StatusUnauthorized || response.Status == http.StatusNotFound && method == "getMe" {
		return a.NewTokenError(response.Status)
	}
	var envelope struct {
		OK     bool            `json:"ok"`
		Result json.RawMessage `json:"result"`
		apiError
	}
	switch err := response.Decode(&envelope); {
	case err != nil:
		return fmt.Errorf("calling %s at telegram.api_base: %w", method, err)
	case envelope.Code == http.StatusTooManyRequests:
		return channel.RetryAfter(&envelope.apiError, time.Duration(envelope.Parameters.RetryAfter)*time.Second)
	case !envelope.OK:
		return &bub.Error{Kind: bub.ErrorInvalidInput, Err: &envelope.apiError}
	case result == nil:
		return nil
	default:
		return json.Unmarshal(envelope.Result, result)
	}
}

// callWithRetry calls callOnce and retries temporary errors.
func (a *apiClient) callWithRetry(ctx context.Context, method string, params, result any) error {
	body := channel.JSON(params)
	return channel.Retry(ctx, a.Log, func() error { return a.callOnce(ctx, method, body, result) })
}

// postMessage calls a method that sends a message to chat, with rate limiting and retries.
func (a *apiClient) postMessage(ctx context.Context, method string, chat int64, body channel.Body) error {
	key := fmt.Sprint(chat)
	return channel.Retry(ctx, a.Log, func() error {
		if chat < 0 {
			if err := a.groupLimiter.Wait(ctx, key); err != nil {
				return err
			}
		}
		if err := cmp.Or(a.chatLimiter.Wait(ctx, key), a.globalLimiter.Wait(ctx, "")); err != nil {
			return err
		}
		// Telegram measures the interval from when it receives a message, which may be long after it was sent.
		defer a.chatLimiter.PauseKey(key, a.chatLimiter.Interval)
		return a.callOnce(ctx, method, body, nil)
	})
}

func (a *apiClient) downloadFile(ctx context.Context, fileID string) ([]byte, error) {
	var file struct {
		Path string `json:"file_path"`
	}
	if err := a.callOnce(ctx, "getFile", channel.JSON(map[string]string{"file_id": fileID}), &file); err != nil {
		return nil, err
	}
	return a.Client.Download(ctx, a.APIBase+"/file"+a.getBotPath()+"/"+(&url.URL{Path: file.Path}).EscapedPath())
}
