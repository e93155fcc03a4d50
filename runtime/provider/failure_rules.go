package provider

import (
	"errors"
	"net/http"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
)

const unavailableMessage = "{origin} is temporarily unavailable ({detail}): try again later"

// A failureRule is one row of the table that decides how a [Failure] is treated.
type failureRule struct {
	matches bool
	// repair returns a copy of its argument without the probable cause of the failure, or nil if there is none.
	// A row without a recovery leaves the error to a later row.
	repair func(Request) *Request
	// lossless reports that repair omits nothing that the user supplied, so that it is not logged as a warning.
	lossless bool
	// retry sends the same request again, up to maxAttempts times, before repair and recovery apply.
	retry    bool
	recovery bub.Recovery
	kind     bub.ErrorKind
	// message is the error's text. See [model.formatMessage] for its placeholders.
	message string
}

// listFailureRules returns the table for the failure f of the request r. The first matching row with a
// recovery ends the search.
func (m *model) listFailureRules(f *Failure, r *Request) []failureRule {
	hasStatus := func(statuses ...int) bool { return slices.Contains(statuses, f.Status) }
	// Status 0 and 200 are errors inside a successful response. llama.cpp and Ollama reject content with 500.
	isRejection := hasStatus(0, 200, 400, 404, 415, 422, 500)
	isRateLimit := hasStatus(429) || f.containsAny("rate_limit", "rate limit", "tokens per min")
	isMediaRejection := isRejection && f.containsAny("image", "audio", "video", "media", "file", "pdf", "modal", "must be a string")
	isTransient := hasStatus(408, 409) || f.Status > http.StatusInternalServerError ||
		hasStatus(0, 200) && f.containsAny("overloaded", "server_error", "api_error", "timeout", "unavailable", "stop:error", "network_error", "insufficient_system_resource") ||
		hasStatus(500) && (f.Message == "" || f.containsAny("internal", "try again", "retry", "server had an error", "overloaded"))

	return []failureRule{
		// The connection, and this package's limits.
		{matches: errors.Is(f, errStalled), recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary,
			message: "{origin} sent no data for {stall_timeout}: try again, or raise stall_timeout"},
		{matches: f.phase == phaseConnect, retry: !f.untrusted, recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary,
			message: "{origin} is unreachable ({detail}): check the network, and {base_vars}"},
		{matches: f.phase == phaseStream, retry: true, recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary,
			message: "{origin} returned an incomplete stream ({detail}): try again"},
		{matches: f.phase == phaseDecode, recovery: bub.RecoveryFail, kind: bub.ErrorProvider, message: "request to {origin} failed: {detail}"},

		// The account. The message of an authentication error is omitted, because it often includes a part of the key.
		{matches: hasStatus(401) && !m.endpoint.Key.IsSet(), recovery: bub.RecoveryFail, kind: bub.ErrorConfig,
			message: "{origin} requires an API key (HTTP 401): {auth_hint}"},
		{matches: hasStatus(401) || isRejection && f.containsAny("api key not valid", "valid api key", "incorrect api key"),
			recovery: bub.RecoveryFail, kind: bub.ErrorConfig, message: "{origin} rejected the API key (HTTP {status}): {auth_hint}"},
		{matches: hasStatus(402) || f.containsAny("insufficient_quota", "credit balance"), recovery: bub.RecoveryFail, kind: bub.ErrorProvider,
			message: "{origin} reported insufficient credit ({detail}): check the account's billing"},

		// Rate limits precede the context window, because their messages also mention tokens.
		{matches: isRateLimit && (hasStatus(413) || f.containsAny("request too large")), recovery: bub.RecoveryFail, kind: bub.ErrorConfig,
			message: "the request exceeds the rate limit of {origin}, which also counts max_tokens ({detail}): lower max_tokens, or hand off the session"},
		{matches: (isRateLimit || isTransient) && f.exceedsMaxRetryAfter(), recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary,
			message: "{origin} is rate limited or overloaded ({detail}): try again in {retry_delay}"},
		{matches: isRateLimit, retry: true, recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary,
			message: "{origin} is rate limited ({detail}): try again later"},
		{matches: hasStatus(413) || f.describesOverflow(), recovery: bub.RecoveryCompact, kind: bub.ErrorProvider,
			message: bub.ErrContextLength.Error() + " ({detail}): hand off or reset the session, or shorten the message"},

		// The response.
		{matches: f.containsAny("tool_use_failed", "output_parse_failed", "malformed_function_call", "error parsing tool call"),
			recovery: bub.RecoveryFeedback, kind: bub.ErrorProvider, message: "{origin} discarded the model's invalid tool call: {detail}"},
		{matches: f.containsAny("moderation", "flagged", "content_filter", "content_policy", "data_inspection_failed", "stop:refusal", "stop:sensitive"),
			recovery: bub.RecoveryDrop, kind: bub.ErrorProvider, message: "the content filter of {origin} blocked the request: {detail}"},

		// A part of the request. The first row is for a model that requires another API: no repair would help.
		{matches: hasStatus(400) && f.containsAny("v1/responses"), recovery: bub.RecoveryFail, kind: bub.ErrorProvider,
			message: "{origin} rejected the request ({detail})"},
		{matches: isRejection && f.containsAny("schema", "parameters"), repair: f.hideRejectedTool, lossless: true},
		{matches: isRejection && f.containsAny("effort", "thinking.type", "support thinking", "reasoning is mandatory"), repair: replaceEffort},
		{matches: isRejection && f.containsAny("signature", "encrypted", "`thinking`", "thinking block", "reasoning"), repair: dropOpaqueData, lossless: true},
		{matches: isRejection && f.containsAny("alternat", "successive", "consecutive", "expected role"), repair: enableRoleAlternation, lossless: true},
		{matches: isMediaRejection && r.hasMedia(), repair: dropEarlierMedia, recovery: bub.RecoveryDrop, kind: bub.ErrorProvider,
			message: "model {model} of {origin} does not accept an attachment of the message ({detail}): send it as text, or choose another model"},

		// The settings.
		{matches: hasStatus(403) && f.containsAny("key", "token", "credential", "access", "permission", "auth"), recovery: bub.RecoveryFail, kind: bub.ErrorConfig,
			message: "{origin} denied the API key access to model {model} ({detail}): {auth_hint}"},
		{matches: hasStatus(403), recovery: bub.RecoveryFail, kind: bub.ErrorProvider, message: "{origin} denied the request ({detail})"},
		{matches: hasStatus(404) && f.containsAny("model") ||
			isRejection && f.containsAny("model_not_found", "invalid model", "valid model", "model not exist", "unknown model"),
			recovery: bub.RecoveryFail, kind: bub.ErrorConfig, message: "{origin} does not provide model {model} ({detail}): check {model_var}"},
		{matches: hasStatus(404, 405) || f.Status != 0 && f.Status < http.StatusBadRequest && !f.hasErrorObject, recovery: bub.RecoveryFail, kind: bub.ErrorConfig,
			message: "{origin} did not return a model response ({detail}): check {base_vars}, and {model_var}"},

		// Status 500 may be caused by an attachment, whatever its message says.
		{matches: isTransient && hasStatus(500), retry: true, repair: dropEarlierMedia, recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary,
			message: unavailableMessage},
		{matches: isTransient, retry: true, recovery: bub.RecoveryRetry, kind: bub.ErrorTemporary, message: unavailableMessage},

		// An unrecognized reason. It may be an attachment, or the size of the request.
		{matches: hasStatus(500), retry: true, repair: dropEarlierMedia, recovery: bub.RecoveryUnknown, kind: bub.ErrorTemporary, message: unavailableMessage},
		{matches: hasStatus(0), recovery: bub.RecoveryUnknown, kind: bub.ErrorProvider, message: "request to {origin} failed: {detail}"},
		{matches: true, repair: dropEarlierMedia, recovery: bub.RecoveryUnknown, kind: bub.ErrorProvider,
			message: "{origin} rejected the request ({detail})"},
	}
}

// A diagnosis is the result of applying the rules to a failure.
type diagnosis struct {
	// retry reports that the same request may succeed after a delay.
	retry bool
	// repaired is the request to send next, or nil.
	repaired *Request
	// lossless is as in [failureRule], and reason is the provider's message.
	lossless bool
	reason   string
	// err is the error to return if neither applies.
	err error
}

// diagnoseFailure applies the rules to the failure f of the request r.
func (m *model) diagnoseFailure(f *Failure, r *Request) (d diagnosis) {
	f.Message = m.sanitizeMessage(f.Message)
	for _, rule := range m.listFailureRules(f, r) {
		if !rule.matches {
			continue
		}
		// An earlier row's repair replaces this row's retries and its repair.
		if d.repaired == nil {
			d.retry = rule.retry
			if rule.repair != nil {
				d.repaired, d.lossless, d.reason = rule.repair(*r), rule.lossless, f.Message
			}
		}
		if rule.recovery != "" {
			d.err = m.newUserError(f, rule)
			break
		}
	}
	if f.shouldRetry != "" {
		d.retry = f.shouldRetry == "true" && !f.exceedsMaxRetryAfter()
	}
	return d
}
