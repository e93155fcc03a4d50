package main

// runSandboxSuite measures what the sandbox adds to a command, and to a turn without commands.
func runSandboxSuite(h *harness) {
	m := h.startModel(3)
	agent := h.newAgentCommand(h.buildToolsAgent(), m)
	h.runCommand(agent.withArgs("doctor"), "writes are limited")
	startGateway := func(mode string) *webhook {
		return h.startGateway(h.newAgentCommand(h.buildToolsAgent(), m).withEnv("BUB_WEBHOOK_OPERATOR=true", "BUB_SHELL_SANDBOX="+mode).withArgs("gateway"))
	}
	sandboxed, unsandboxed := startGateway("workspace"), startGateway("off")
	newTurnTrial := func(w *webhook, tool, arguments string) trial {
		return func() sample {
			expected := m.reply
			if tool != "" {
				m.queueToolCall(tool, arguments)
				expected = "Done."
			}
			_, cost := w.measureMessage(acceptJSON, generateName(), "hello", expected)
			if tool == "bash" {
				h.assertContains(m.getLastRequest(), `"(no output)"`)
			}
			return cost
		}
	}
	got := h.compareTrials(41,
		newTurnTrial(sandboxed, "bash", `{"cmd":"true"}`), newTurnTrial(sandboxed, "bash.kill", `{"shell_id":"none"}`),
		h.newCommandTrial(h.newIsolatedCommand("bash", "-c", "true"), ""), h.newCommandTrial(agent.withArgs("version"), ""),
		newTurnTrial(sandboxed, "", ""), newTurnTrial(unsandboxed, "", ""))

	// The command's cost is that of its turn, less that of a turn whose tool call starts no process.
	command, baseline := got[0].toDuration(), got[2].toDuration()
	command.value -= got[1].toDuration().value
	baseline.value += got[3].toDuration().value
	h.reportRatio("a sandboxed command", command, "`bash -c true` and one start of the agent", baseline, 2)
	h.reportRatio("a turn without commands", got[4].toDuration(), "the sandbox off", got[5].toDuration(), 1.1)
}
