package main

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

// A sample is the cost of one execution. Fields that were not measured are zero.
type sample struct {
	seconds, bytes, allocations float64
}

func (s sample) toDuration() measurement    { return measurement{s.seconds, seconds} }
func (s sample) toMemory() measurement      { return measurement{s.bytes, mebibytes} }
func (s sample) toAllocations() measurement { return measurement{s.allocations, count} }

// A trial executes a workload, verifies the result, and returns the cost. It is nil for a peer
// that is not installed.
type trial func() sample

// compareTrials returns the median cost of each trial over runs rounds, after one warm-up
// round. It interleaves the trials in rotating order, so that noise affects them equally.
func (h *harness) compareTrials(runs int, trials ...trial) []sample {
	samples := make([][]sample, len(trials))
	for round := range 1 + cmp.Or(h.runs, runs) {
		for i := range trials {
			h.assertNoError(h.ctx.Err())
			if i = (i + round) % len(trials); trials[i] != nil {
				samples[i] = append(samples[i], trials[i]())
			}
		}
	}
	medians := make([]sample, len(trials))
	for i, all := range samples {
		if all != nil {
			medians[i] = sample{
				seconds:     computeMedian(all[1:], func(s sample) float64 { return s.seconds }),
				bytes:       computeMedian(all[1:], func(s sample) float64 { return s.bytes }),
				allocations: computeMedian(all[1:], func(s sample) float64 { return s.allocations }),
			}
		}
	}
	return medians
}

func computeMedian[T any](items []T, value func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// measureTime returns the duration of f.
func measureTime(f func()) sample {
	start := time.Now()
	f()
	return sample{seconds: time.Since(start).Seconds()}
}

// measureLoop calls f n times, and returns the mean cost per call. As in go test, allocations
// are rounded down.
func measureLoop(n int, f func(i int)) sample {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	all := measureTime(func() {
		for i := range n {
			f(i)
		}
	})
	runtime.ReadMemStats(&after)
	return sample{seconds: all.seconds / float64(n), allocations: float64((after.Mallocs - before.Mallocs) / uint64(n))}
}
