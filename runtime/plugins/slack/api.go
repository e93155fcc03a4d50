package slack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

const (
	requestTimeout = time.Minute
	methodPost     = "chat.postMessage"
	methodUpdate   = "chat.update"
)

// An apiClient calls Slack's Web API within its rate limits.
type apiClient struct {
	*slackapi.Client
	log *slog.Logger
	// methodLimiter pauses a method after a response with status 429. postLimiter limits the posts to each channel.
	methodLimiter, postLimiter channel.Limiter
}

func newAPIClient(cfg Config, client *channel.Client, log *slog.Logger) *apiClient {
	return &apiClient{
		Client: slackapi.New(strings.TrimSpace(cfg.BotToken.Reveal()),
			slackapi.OptionAppLevelToken(strings.TrimSpace(cfg.AppToken.Reveal())),
			slackapi.OptionAPIURL(strings.TrimSuffix(cfg.APIBase, "/")+"/"),
			slackapi.OptionHTTPClient(brandedClient{client})),
		log: log, postLimiter: channel.Limiter{Interval: time.Second, Burst: 3},
	}
}

// A brandedClient sends the library's requests with the agent's User-Agent header.
type brandedClient struct{ client *channel.Client }

func (c brandedClient) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", c.client.UserAgent)
	return c.client.HTTP().Do(request)
}

// callOnce waits until method is not rate-limited, calls sendRequest with a timeout, and classifies its error.
func (a *apiClient) callOnce(ctx context.Context, method string, sendRequest func(context.Context) error) error {
	if err := a.methodLimiter.Wait(ctx, method); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := sendRequest(ctx)
	if limitErr, ok := errors.AsType[*slackapi.RateLimitedError](err); ok {
		a.methodLimiter.PauseKey(method, limitErr.RetryAfter)
		return channel.RetryAfter(err, limitErr.RetryAfter)
	}
	return classifyError(method, "slack.bot_token", err)
}

// callWithRetry calls callOnce and retries temporary errors.
func (a *apiClient) callWithRetry(ctx context.Context, method string, sendRequest func(context.Context) error) error {
	return channel.Retry(ctx, a.log, func() error { return a.callOnce(ctx, method, sendRequest) })
}

// classifyError converts the library's error for method to a [bub.Error]. tokenKey is the setting that holds the
// request's token.
func classifyError(method, tokenKey string, err error) error {
	if err == nil {
		return nil
	}
	kind := bub.ErrorTemporary
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // An upload URL is a credential.
	} else if statusErr, ok := errors.AsType[slackapi.StatusCodeError](err); !ok || !statusErr.Retryable() {
		kind = bub.ErrorInvalidInput
	}
	apiErr, _ := errors.AsType[slackapi.SlackErrorResponse](err)
	switch apiErr.Err {
	case "invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "not_allowed_token_type":
		return bub.Errorf(bub.ErrorConfig, "Slack rejected the token in %s with %s: copy it from the app's settings", tokenKey, apiErr.Err)
	case "missing_scope":
		return bub.Errorf(bub.ErrorConfig, "the token in %s lacks the scope %s for %s: add it, and reinstall the app", tokenKey, apiErr.Needed, method)
	case "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		kind = bub.ErrorTemporary
	}
	return bub.Errorf(kind, "Slack request %s failed: %w", method, err)
}

// writeMessage edits the message messageID or, if that is empty, posts to chat. It returns the message's ID, and
// does not retry.
func (a *apiClient) writeMessage(ctx context.Context, chat chatAddress, messageID string, content slackapi.MsgOption) (id string, err error) {
	method, target := methodUpdate, slackapi.MsgOptionUpdate(messageID)
	if messageID == "" {
		if err := a.postLimiter.Wait(ctx, chat.channelID); err != nil {
			return "", err
		}
		method, target = methodPost, slackapi.MsgOptionPost()
		if chat.threadID != "" {
			target = slackapi.MsgOptionTS(chat.threadID)
		}
	}
	err = a.callOnce(ctx, method, func(ctx context.Context) (err error) {
		// Unfurling would make Slack fetch links, whose query could leak data after a prompt injection.
		_, id, _, err = a.SendMessageContext(ctx, chat.channelID, target, content, slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl())
		return err
	})
	return cmp.Or(messageID, id), err
}

func (a *apiClient) uploadFile(ctx context.Context, chat chatAddress, file bub.Part) error {
	return a.callWithRetry(ctx, "file upload", func(ctx context.Context) error {
		_, err := a.UploadFileContext(ctx, slackapi.UploadFileParameters{
			Reader: bytes.NewReader(file.Data), FileSize: len(file.Data), Filename: channel.FileName(file),
			Channel: chat.channelID, ThreadTimestamp: chat.threadID,
		})
		return err
	})
}

// downloadFile returns the file at fileURL. The library sends the token only to Slack's hosts and to api_base.
func (a *apiClient) downloadFile(ctx context.Context, fileURL string) ([]byte, error) {
	var buffer mediaBuffer
	err := a.callOnce(ctx, "file download", func(ctx context.Context) error { return a.GetFileContext(ctx, fileURL, &buffer) })
	return buffer.data, err
}

// A mediaBuffer is a writer that accepts at most [channel.MaxMedia] bytes.
type mediaBuffer struct{ data []byte }

func (b *mediaBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > channel.MaxMedia {
		return 0, fmt.Errorf("file exceeds the limit of %d MiB", channel.MaxMedia>>20)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
