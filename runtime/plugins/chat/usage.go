package chat

import (
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A usageStatus holds the size of the context and the cost of the chat's requests.
type usageStatus struct {
	// contextTokens and contextWindow are those of the latest request. contextWindow is 0 if it is unknown.
	contextTokens, contextWindow int
	// meter is shared by the chat's turns, and has its own lock.
	meter bub.UsageMeter
}

// recordContextSize takes the size of the context from the usage event e.
func (s *usageStatus) recordContextSize(e bub.Event) {
	usage := derefOrZero(e.Usage)
	s.contextTokens, s.contextWindow = usage.InputTokens+usage.OutputTokens, e.ContextWindow
}

// String returns the footer's text, with a separator before each known value.
func (s *usageStatus) String() (text string) {
	switch {
	case s.contextTokens == 0:
	case s.contextWindow > 0:
		text = fmt.Sprintf(" · context %d%% of %dk", s.contextTokens*100/s.contextWindow, s.contextWindow/1000)
	default:
		text = fmt.Sprintf(" · %.1fk tokens", float64(s.contextTokens)/1000)
	}
	if _, costUSD := s.meter.GetTotal(); costUSD != nil {
		text += fmt.Sprintf(" · $%.3f", *costUSD)
	}
	return text
}
