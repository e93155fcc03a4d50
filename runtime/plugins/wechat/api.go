package wechat

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/record"
)

const (
	defaultAPIBase = "https://ilinkai.weixin.qq.com"
	callTimeout    = 15 * time.Second
	pollTimeout    = 40 * time.Second
	codeInvalid    = -2
	codeExpired    = -14
)

// An apiClient calls the iLink bot API as the signed-in account.
type apiClient struct {
	*Plugin
	account account
}

// A requestBody holds the parameters of any method. Each method uses a subset of the fields.
type requestBody struct {
	*uploadParams
	Cursor       *string `json:"get_updates_buf,omitzero"`
	Message      message `json:"msg,omitzero"`
	TypingUserID string  `json:"ilink_user_id,omitzero"`
	ContextToken string  `json:"context_token,omitzero"`
	TypingTicket string  `json:"typing_ticket,omitzero"`
	TypingStatus int     `json:"status,omitzero"`
	BaseInfo     struct {
		ChannelVersion string `json:"channel_version"`
	} `json:"base_info"`
}

// newAPIClient reads the token file on every call, so that a new sign-in takes effect immediately.
func (p *Plugin) newAPIClient() (apiClient, error) {
	a, err := p.loadAccount()
	return apiClient{p, a}, err
}

func (p *Plugin) getEndpointURL(base, method string) string {
	return strings.TrimSuffix(cmp.Or(p.cfg.APIBase, base, defaultAPIBase), "/") + "/ilink/bot/" + method
}

// callOnce calls method without retrying, and decodes the response into result unless result is nil.
func (a apiClient) callOnce(ctx context.Context, method string, body requestBody, result any) error {
	body.BaseInfo.ChannelVersion = "1.0.0"
	request := channel.Request{
		URL: a.getEndpointURL(a.account.BaseURL, method), Body: channel.JSON(body), Timeout: callTimeout,
		Header: http.Header{
			"Authorization":     {"Bearer " + a.account.Token},
			"AuthorizationType": {"ilink_bot_token"},
			"X-WECHAT-UIN":      {base64.StdEncoding.EncodeToString(fmt.Append(nil, rand.Uint32()))},
		},
	}
	if method == "getupdates" {
		request.Timeout = pollTimeout
	}
	response, err := a.client.Do(ctx, request)
	if err != nil {
		return err
	}
	var status struct {
		Ret     int    `json:"ret"`
		Code    int    `json:"errcode"`
		Message string `json:"errmsg"`
	}
	if len(response.Body) > 0 {
		err = response.Decode(&status)
	}
	switch code := cmp.Or(status.Code, status.Ret); {
	case status.Ret == codeExpired || code == codeExpired || response.Status == http.StatusUnauthorized:
		return a.newLoginError("the WeChat sign-in has expired")
	case response.Status == http.StatusTooManyRequests:
		return channel.RetryAfter(fmt.Errorf("WeChat %s returned status 429: rate limit exceeded", method), 5*time.Second)
	case code != 0 || response.Status >= http.StatusMultipleChoices:
		kind := bub.ErrorProvider // Other codes are undocumented, so the error may be transient.
		if code == codeInvalid {
			kind = bub.ErrorInvalidInput
		}
		return bub.Errorf(kind, "WeChat %s returned status %d, code %d: %s", method, response.Status, code, cmp.Or(status.Message, "no reason given"))
	case err != nil || result == nil || len(response.Body) == 0:
		return err
	default:
		return response.Decode(result)
	}
}

// callWithRetry calls callOnce and retries temporary errors.
func (a apiClient) callWithRetry(ctx context.Context, method string, body requestBody, result any) error {
	return channel.Retry(ctx, a.log, func() error { return a.callOnce(ctx, method, body, result) })
}

// getUpdateCursor returns the cursor that stores the account's read position.
func (a apiClient) getUpdateCursor() channel.Cursor[string] {
	return channel.Cursor[string]{Host: a.host, Key: a.getAccountKey("wechat.cursors", "")}
}

// getContextTokenCursor returns the cursor that stores the context token of userID's latest message. Sending to
// userID requires that token.
func (a apiClient) getContextTokenCursor(userID string) channel.Cursor[string] {
	return channel.Cursor[string]{Host: a.host, Key: a.getAccountKey("wechat.contexts", "/"+userID)}
}

// getAccountKey returns a record key with a hash of the account's token, because the record is invalid for any
// other sign-in.
func (a apiClient) getAccountKey(bucket, suffix string) record.Key {
	sum := sha256.Sum256([]byte(a.account.Token))
	return record.Key{Bucket: bucket, ID: hex.EncodeToString(sum[:8]) + suffix}
}
