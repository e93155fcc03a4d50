package channel

import (
	"runtime"
	"sync"
	"weak"

	"github.com/bubgen/bubgen/runtime/bub"
)

// Parts sends messages that require several requests. When the gateway retries a message, sending resumes at the
// part that failed. The zero value is ready to use and safe for concurrent use.
type Parts struct {
	// sentCounts maps a weak pointer to each partially sent message to its number of delivered parts.
	sentCounts sync.Map
}

// Send calls send with the index of each undelivered part of m, up to partCount, and stops at the first error.
func (p *Parts) Send(m *bub.Envelope, partCount int, send func(i int) error) error {
	key := weak.Make(m)
	sentCount, _ := p.sentCounts.LoadAndDelete(key)
	for i, _ := sentCount.(int); i < partCount; i++ {
		if err := send(i); err != nil {
			p.sentCounts.Store(key, i)
			if sentCount == nil {
				runtime.AddCleanup(m, p.sentCounts.Delete, any(key))
			}
			return err
		}
	}
	return nil
}
