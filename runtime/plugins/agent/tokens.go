package agent

import (
	"unicode"

	"github.com/bubgen/bubgen/runtime/bub"
)

// The constants of the token estimates. [calibration] corrects the estimates with reported usage.
const (
	charsPerToken    = 4
	tokensPerMessage = 4
	tokensPerMedia   = 1500
)

func estimateMessageTokens(messages ...bub.Message) int {
	var byteCount, mediaCount int
	for i := range messages {
		for _, part := range messages[i].Content {
			if byteCount += len(part.Text); part.IsMedia() {
				mediaCount++
			}
		}
		for _, call := range messages[i].Calls {
			byteCount += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
	}
	return byteCount/charsPerToken + mediaCount*tokensPerMedia + len(messages)*tokensPerMessage
}

func estimateRequestTokens(r *bub.LLMRequest) int {
	byteCount := len(r.System)
	for i := range r.Tools {
		byteCount += len(r.Tools[i].Name) + len(r.Tools[i].Description) + len(r.Tools[i].Schema)
	}
	return byteCount/charsPerToken + estimateMessageTokens(r.Messages...)
}

// countRequestWords returns the number of words in the text of r. Tokenizers split at word boundaries, so it is a
// lower bound of the input tokens.
func countRequestWords(r *bub.LLMRequest) int {
	count := countWords(r.System)
	for i := range r.Messages {
		for _, part := range r.Messages[i].Content {
			count += countWords(part.Text)
		}
	}
	return count
}

// countWords counts the runs of letters, marks and digits in text.
func countWords(text string) (count int) {
	inWord := false
	for _, r := range text {
		wasInWord := inWord
		if inWord = unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit); inWord && !wasInWord {
			count++
		}
	}
	return count
}

// truncateMiddle returns text, with its middle replaced by a marker if it is longer than maxTokens.
func truncateMiddle(text string, maxTokens int) string {
	const marker = "\n[… omitted to fit the context window; tape_search finds the full text …]\n"
	maxBytes := maxTokens * charsPerToken
	if len(text) <= max(maxBytes, len(marker)) {
		return text
	}
	half := max(maxBytes-len(marker), 0) / 2
	return text[:alignToRuneStart(text, half)] + marker + text[alignToRuneStart(text, len(text)-half):]
}
