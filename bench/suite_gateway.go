package main

import "time"

func runGatewaySuite(h *harness) {
	m := h.startModel(3)
	ours := h.startGateway(h.newAgentCommand(h.buildWebhookAgent(), m).withArgs("gateway"))
	ours.measureMessage(acceptJSON, "first", "hello", m.reply)
	newLoadTrial := func(w *webhook) trial {
		return func() sample {
			return measureTime(func() { h.assertNoError(w.runLoad(acceptJSON, 1000, clientCount, m.reply)) })
		}
	}
	storing := *ours
	storing.stored = true
	got := h.compareTrials(5, newLoadTrial(ours), newLoadTrial(h.startBaselineGateway(m, m.getLastRequest())), newLoadTrial(&storing))
	h.reportRatio("1,000 turns via the webhook, 32 concurrent", got[0].toDuration(), "baseline server", got[1].toDuration(), 2)
	h.reportRatio("1,000 stored turns, each with an id", got[2].toDuration(), "without an id", got[0].toDuration(), noGoal)

	const streams = 1000
	m = h.startModel(100)
	ours = h.startGateway(h.newAgentCommand(h.buildWebhookAgent(), m).withArgs("gateway"))
	done := make(chan error, 1)
	func() {
		m.pause.Lock()
		defer m.pause.Unlock()
		go func() { done <- ours.runLoad(acceptEventStream, streams, streams, m.reply) }()
		if !h.waitUntil(2*time.Minute, func() bool { return m.startedCount.Load() == streams }) {
			h.Fatalf("only %d of %d turns ran concurrently", m.startedCount.Load(), streams)
		}
	}()
	h.assertNoError(<-done)
	h.reportLimit("1,000 concurrent streaming turns, peak memory", h.readMemory(ours.pid, "VmHWM"), 150<<20)
}
