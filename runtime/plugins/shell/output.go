package shell

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"
)

// These limit the retained output of a command. The tail is larger because it usually matters most.
const (
	maxHeadBytes = 256 << 10
	maxTailBytes = 768 << 10
)

// An outputBuffer retains the head and tail of a command's output. Offsets refer to the whole output, so they stay
// valid when the middle is dropped.
type outputBuffer struct {
	mu         sync.Mutex
	head, tail []byte
	total      int
	finished   bool
}

func (o *outputBuffer) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += len(p)
	toHead := min(len(p), maxHeadBytes-len(o.head))
	o.head, o.tail = append(o.head, p[:toHead]...), append(o.tail, p[toHead:]...)
	if len(o.tail) > 2*maxTailBytes { // Compact only at twice the limit, so that each byte is copied at most once.
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-maxTailBytes:]...)
	}
	return len(p), nil
}

func (o *outputBuffer) getTotalBytes() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

func (o *outputBuffer) markFinished() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.finished = true
}

// readRange returns about limit bytes from offset, or everything if limit is negative, and the offset that follows
// them.
func (o *outputBuffer) readRange(offset, limit int) (text string, next int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail := o.tail[max(len(o.tail)-maxTailBytes, 0):]
	tailOffset := o.total - len(tail)
	next = min(max(offset, 0), o.total)
	if limit < 0 {
		limit = o.total
	}
	limit = max(limit, utf8.UTFMax) // Allow at least one rune, so that paging always advances.

	var out []byte
	appendPart := func(part []byte) {
		part = part[:min(len(part), limit)]
		out, next, limit = append(out, part...), next+len(part), limit-len(part)
	}
	appendPart(o.head[min(next, len(o.head)):])
	if limit > 0 {
		if next < tailOffset {
			out, next = fmt.Appendf(out, "\n[%d bytes omitted]\n", tailOffset-next), tailOffset
		}
		appendPart(tail[next-tailOffset:])
	}
	if next < o.total || !o.finished { // A partial rune is left for the next read.
		partialLength := countPartialRuneBytes(out)
		out, next = out[:len(out)-partialLength], next-partialLength
	}
	return strings.ToValidUTF8(string(out), "\uFFFD"), next
}

// countPartialRuneBytes returns the length of the incomplete UTF-8 sequence at the end of p, or 0.
func countPartialRuneBytes(p []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(p); n++ {
		if end := p[len(p)-n:]; utf8.RuneStart(end[0]) && !utf8.FullRune(end) {
			return n
		}
	}
	return 0
}
