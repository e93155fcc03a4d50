package agent

import (
	"fmt"

	"github.com/bubgen/bubgen/runtime/bub"
)

// maxStepMediaBytes limits the media in the results of one step, which share a tape entry and a request.
const maxStepMediaBytes = 16 << 20

// A mediaBudget counts the bytes of media in one step's results.
type mediaBudget struct{ usedBytes int }

// buildResult returns text followed by the parts of media that fit in the budget. The text names the others.
func (b *mediaBudget) buildResult(text string, media []bub.Part) bub.Prompt {
	result := bub.Text(text)
	for _, part := range media {
		size := len(part.Data) + len(part.URL)
		if b.usedBytes+size > maxStepMediaBytes {
			result[0].Text += fmt.Sprintf("\n[%s of %d bytes omitted: the limit for one step is %d MiB]", part.MIME, size, maxStepMediaBytes>>20)
			continue
		}
		result, b.usedBytes = append(result, part), b.usedBytes+size
	}
	return result
}
