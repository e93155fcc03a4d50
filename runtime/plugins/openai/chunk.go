package openai

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/bubgen/bubgen/runtime/bub"
)

// chatChunk is one event of a streamed chat completion.
type chatChunk struct {
	Choices []struct {
		Index        int        `json:"index"`
		Delta        chatDelta  `json:"delta"`
		FinishReason string     `json:"finish_reason"`
		Usage        *chatUsage `json:"usage"` // Moonshot
	} `json:"choices"`
	Usage *chatUsage     `json:"usage"`
	Error jsontext.Value `json:"error"`
	Groq  struct {
		Usage *chatUsage `json:"usage"`
	} `json:"x_groq"`
}

type chatDelta struct {
	Content          deltaContent      `json:"content"`
	Refusal          string            `json:"refusal"`
	Reasoning        string            `json:"reasoning"`
	ReasoningContent string            `json:"reasoning_content"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details"`
	Calls            []callDelta       `json:"tool_calls"`
}

// deltaContent is a string or, from Mistral, a list of parts.
type deltaContent struct {
	text  string
	parts any
}

func (c *deltaContent) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != jsontext.KindString {
		return json.UnmarshalDecode(decoder, &c.parts)
	}
	token, err := decoder.ReadToken()
	c.text = token.String()
	return err
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments is a string with a fragment of JSON or, from some servers, the whole object.
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

type chatUsage struct {
	Prompt     int        `json:"prompt_tokens"`
	Completion int        `json:"completion_tokens"`
	Total      int        `json:"total_tokens"`
	Details    cacheUsage `json:"prompt_tokens_details"`

	DeepSeekCached int `json:"prompt_cache_hit_tokens"`
	MistralCached  int `json:"num_cached_tokens"`
	MoonshotCached int `json:"cached_tokens"`
}

type cacheUsage struct {
	Read  int `json:"cached_tokens"`
	Write int `json:"cache_write_tokens"`
}

func (u *chatUsage) toUsage() bub.Usage {
	cache := u.Details
	cache.Read = max(cache.Read, u.DeepSeekCached, u.MistralCached, u.MoonshotCached)
	return newUsage(u.Prompt, u.Completion, u.Total, cache)
}

// newUsage derives the output tokens from total if that gives more: xAI and Gemini count reasoning only there.
func newUsage(input, output, total int, cache cacheUsage) bub.Usage {
	return bub.Usage{InputTokens: input, CachedTokens: cache.Read, CacheWriteTokens: cache.Write, OutputTokens: max(output, total-input)}
}
