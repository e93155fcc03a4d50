package main

// runPayloadSuite measures a long context and a long reply through each entry point.
func runPayloadSuite(h *harness) {
	for _, p := range []struct {
		workload         string
		messages, chunks int
		format           entryFormat
		rounds           int
	}{
		{"1,000 short messages of context", 1000, 30, shortExchange, 21},
		{"1,000 messages of tool calls and their results", 1000, 30, buildToolExchange(), 21},
		{"a reply of 100,000 chunks", 0, 100_000, "", 7},
	} {
		for _, entryPoint := range []string{"run", "chat", "webhook"} {
			tenth, _ := h.newPayloadTrials(entryPoint, p.messages/10, p.format, p.chunks/10)
			ours, baseline := h.newPayloadTrials(entryPoint, p.messages, p.format, p.chunks)
			got := h.compareTrials(p.rounds, ours, baseline, tenth)
			workload := p.workload + ", via `" + entryPoint + "`"
			h.reportRatio(workload, got[0].toDuration(), "baseline program", got[1].toDuration(), 2)
			h.reportRatio(workload, got[0].toDuration(), "10% of the input", got[2].toDuration(), linearGrowthGoal)
		}
	}
}

// newPayloadTrials returns a trial of a turn with the given number of context messages and
// reply chunks, and its baseline.
func (h *harness) newPayloadTrials(entryPoint string, messages int, format entryFormat, chunks int) (ours, baseline trial) {
	m := h.startModel(chunks)
	agent, session := h.newAgentCommand(h.buildWebhookAgent(), m), "cli:local"
	if entryPoint == "webhook" {
		session = "webhook:local"
	}
	if messages > 0 {
		h.importHistory(agent, session, messages, format, false)
	}

	newPostTrial := func(w *webhook) trial {
		return func() sample {
			_, cost := w.measureMessage(acceptEventStream, "local", "hello", m.reply)
			return cost
		}
	}
	turn := h.newCommandTrial(agent.withArgs("run", "hello"), m.reply)
	switch entryPoint {
	case "chat":
		turn = h.newCommandTrial(agent.withArgs("chat", "--session-id", session).withStdin("hello\n"), m.reply)
	case "webhook":
		turn = newPostTrial(h.startGateway(agent.withArgs("gateway")))
	}
	ours = func() sample {
		if messages == 0 { // Otherwise the previous long reply would be in this turn's context.
			h.runCommand(agent.withArgs("run", ",tape.reset", "--session-id", session), "")
			return turn()
		}
		cost := turn()
		h.assertContains(m.getLastRequest(), formatLastAnswer(messages))
		return cost
	}
	ours()
	if entryPoint == "webhook" {
		return ours, newPostTrial(h.startBaselineGateway(m, m.getLastRequest()))
	}
	return ours, h.newBaselineRunTrial(m, m.getLastRequest(), func() string { return "tape" })
}
