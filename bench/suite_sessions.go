package main

import "time"

// runSessionsSuite checks that finished sessions retain no memory.
func runSessionsSuite(h *harness) {
	const limit = 40 << 20
	m := h.startModel(3)
	w := h.startGateway(h.newAgentCommand(h.buildWebhookAgent(), m).withArgs("gateway"))
	h.assertNoError(w.runLoad(acceptJSON, 100_000, clientCount, m.reply))
	h.waitUntil(30*time.Second, func() bool { return h.readMemory(w.pid, "VmRSS").value <= limit }) // Go returns memory gradually.
	h.reportLimit("the gateway after 100,000 sessions, memory", h.readMemory(w.pid, "VmRSS"), limit)
}
