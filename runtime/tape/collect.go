package tape

import (
	"iter"
	"sync"
)

// Collect returns all values of seq, or its first error.
func Collect[T any](seq iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for v, err := range seq {
		if err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, nil
}

// batchSize is large enough to amortize the start of a goroutine.
const batchSize = 128

// visitInBatches calls visit with batches of entries, concurrently with reading the next batch, and returns the
// number of entries. A panic in visit is propagated to the caller.
func visitInBatches(entries iter.Seq2[Entry, error], visit func([]Entry)) (count int, err error) {
	b := batcher{visit: visit}
	defer b.waitForVisit()
	for e, err := range entries {
		if err != nil {
			return count, err
		}
		b.pending = append(b.pending, e)
		if count++; len(b.pending) == batchSize {
			b.dispatchBatch()
		}
	}
	b.waitForVisit()
	visit(b.pending)
	return count, nil
}

// A batcher double-buffers entries: pending is filled while visit processes inFlight.
type batcher struct {
	visit             func([]Entry)
	pending, inFlight []Entry
	visitors          sync.WaitGroup
	panicValue        any
}

func (b *batcher) dispatchBatch() {
	b.waitForVisit()
	b.pending, b.inFlight = b.inFlight[:0], b.pending
	b.visitors.Go(func() {
		defer func() { b.panicValue = recover() }()
		b.visit(b.inFlight)
	})
}

func (b *batcher) waitForVisit() {
	b.visitors.Wait()
	if v := b.panicValue; v != nil {
		b.panicValue = nil
		panic(v)
	}
}
