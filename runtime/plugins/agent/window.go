package agent

import (
	"cmp"
	"math/bits"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/provider"
)

// minContextWindow is smaller than any model's window. Smaller token counts are not evidence of a limit.
const minContextWindow = 1024

// modelLimits holds what a model's responses have shown in this process. A zero field is unknown.
type modelLimits struct {
	// statedWindow is the limit that an error message stated.
	statedWindow int
	// largestAccepted is the estimated size of the largest request that succeeded.
	largestAccepted int
}

// A limitCache holds the modelLimits of each model. It is shared by all sessions.
type limitCache struct {
	mu      sync.Mutex
	byModel map[string]modelLimits
}

func (c *limitCache) getLimits(model string) modelLimits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byModel[model]
}

// mergeLimits keeps the latest statedWindow and the maximum largestAccepted.
func (c *limitCache) mergeLimits(model string, observed modelLimits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.byModel[model]
	c.byModel[model] = modelLimits{cmp.Or(observed.statedWindow, old.statedWindow), max(observed.largestAccepted, old.largestAccepted)}
}

// A calibration holds what reported usage has shown in one session. It is stored in each run event, so that the
// next process continues with it.
type calibration struct {
	Model string `json:"model"`
	// Reported and Estimated are the input tokens of the last request that was not truncated.
	Reported  int `json:"reported_tokens"`
	Estimated int `json:"estimated_tokens"`
	// DetectedWindow is the size at which the server truncated a request. It applies only while the
	// context_window setting equals WindowSetting.
	DetectedWindow int `json:"detected_window,omitempty"`
	WindowSetting  int `json:"context_window_setting,omitempty"`
}

// A windowTracker determines the context window and the size of requests for one loop.
type windowTracker struct {
	// setting is context_window, or 0.
	setting     int
	limits      *limitCache
	calibration calibration
	// refusedTokens holds, by model, the size of a refused request for which compaction helped. It is weak
	// evidence, so it is not shared with other loops.
	refusedTokens map[string]int
}

// getCalibration returns the calibration for model, which is empty if it was made for another model or setting.
func (w *windowTracker) getCalibration(model string) calibration {
	if w.calibration.Model != model || w.calibration.WindowSetting != w.setting {
		return calibration{Model: model, WindowSetting: w.setting}
	}
	return w.calibration
}

// getWindow returns the context window of model, or 0 if it is unknown.
func (w *windowTracker) getWindow(model string) int {
	window := w.setting
	if window == 0 {
		info, _ := provider.LookupModel(model)
		window = info.ContextWindow
	}
	return minNonZero(window, w.limits.getLimits(model).statedWindow, w.getCalibration(model).DetectedWindow)
}

func minNonZero(values ...int) (smallest int) {
	for _, value := range values {
		if value > 0 && (smallest == 0 || value < smallest) {
			smallest = value
		}
	}
	return smallest
}

// getScale returns the number of model's tokens per estimated token. It is at least 1.
func (w *windowTracker) getScale(model string) float64 {
	if c := w.getCalibration(model); c.Estimated > 0 {
		return min(max(float64(c.Reported)/float64(c.Estimated), 1), charsPerToken)
	}
	return 1
}

// countTokens returns the expected input tokens of r.
func (w *windowTracker) countTokens(r *bub.LLMRequest) int {
	return int(float64(estimateRequestTokens(r)) * w.getScale(r.Model))
}

// limitOutputTokens returns r.MaxTokens, reduced to the space that r leaves in the window. Some providers reject a
// request whose input and maximum output exceed the window together.
func (w *windowTracker) limitOutputTokens(r *bub.LLMRequest) int {
	window := w.getWindow(r.Model)
	if window == 0 {
		return r.MaxTokens
	}
	return min(r.MaxTokens, max(window-w.countTokens(r)*11/10, window/8))
}

// observeUsage updates the calibration from the result of r. If the server reached its
// context window without an error, it returns that window, and otherwise 0.
func (w *windowTracker) observeUsage(r *bub.LLMRequest, result *bub.LLMResult) (detectedWindow int) {
	estimated, reported := estimateRequestTokens(r), result.Usage.InputTokens
	c := w.getCalibration(r.Model)
	if reported > c.DetectedWindow {
		c.DetectedWindow = 0 // The server's window has grown.
	}
	switch {
	case reported < minContextWindow:
	case isInputTruncated(r, reported, c):
		// The server drops whole messages, so reported is below its window, which is usually a power of two.
		reported = max(reported, c.Reported)
		if detectedWindow = 1 << bits.Len(uint(reported-1)); c.DetectedWindow > 0 && detectedWindow >= c.DetectedWindow {
			detectedWindow = reported
		}
	case result.Truncated && result.Usage.OutputTokens <= 1 && isBlankPrompt(result.Message.Content) && mayTruncate(r.Model):
		detectedWindow = reported // The input left no space for output.
	case reported > c.Reported*21/20 || estimated < c.Estimated: // Usage that has stopped growing is not a baseline.
		c.Reported, c.Estimated = reported, estimated
	}
	if detectedWindow == 0 {
		w.limits.mergeLimits(r.Model, modelLimits{largestAccepted: estimated})
	}
	if c.DetectedWindow = cmp.Or(detectedWindow, c.DetectedWindow); c.Reported > 0 || c.DetectedWindow > 0 {
		w.calibration = c
	}
	return detectedWindow
}

// isInputTruncated reports whether reported is too few tokens for r: it has stayed at baseline while the request
// grew by a fifth, or it is less than the number of words.
func isInputTruncated(r *bub.LLMRequest, reported int, baseline calibration) bool {
	estimated := estimateRequestTokens(r)
	if reported < minContextWindow || reported >= estimated*3/4 || !mayTruncate(r.Model) {
		return false
	}
	return reported <= baseline.Reported*21/20 && estimated >= baseline.Estimated*6/5 || reported < countRequestWords(r)*9/10
}

// mayTruncate reports whether model may run on a server that truncates silently. Hosted services return an error
// instead, and OpenRouter's usage varies with the model that it selects.
func mayTruncate(model string) bool {
	return !strings.HasPrefix(model, "openrouter:") && !isInCatalog(model)
}

func isInCatalog(model string) bool {
	_, found := provider.LookupModel(model)
	return found
}
