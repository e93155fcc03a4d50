package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// runProcessSuite measures complete processes that handle one message in a new session.
func runProcessSuite(h *harness) {
	m := h.startModel(3)
	ours := h.newFirstTurnTrial(h.newAgentCommand(h.buildPlainAgent(), m), m)
	ours()
	got := h.compareTrials(41, ours, h.newBaselineRunTrial(m, m.getLastRequest(), generateName), h.newPicoclawTrial(m))
	const workload = "`bub run`, end to end"
	h.reportRatio(workload, got[0].toDuration(), "baseline program", got[1].toDuration(), 2)
	h.reportRatio(workload, got[0].toDuration(), "picoclaw", got[2].toDuration(), 0.4)
	h.reportLimit(workload+", peak memory", got[0].toMemory(), 14<<20)
	h.reportRatio(workload+", peak memory", got[0].toMemory(), "baseline program", got[1].toMemory(), noGoal)
	h.reportRatio(workload+", peak memory", got[0].toMemory(), "picoclaw", got[2].toMemory(), 0.5)

	var python trial
	if h.pybub != "" {
		python = h.newFirstTurnTrial(h.newAgentCommand(h.pybub, m), m)
	}
	got = h.compareTrials(5, ours, python)
	h.reportRatio(workload, got[0].toDuration(), "Python Bub", got[1].toDuration(), noGoal)
	h.reportRatio(workload+", peak memory", got[0].toMemory(), "Python Bub", got[1].toMemory(), noGoal)

	binary, err := os.Stat(h.buildPlainAgent())
	h.assertNoError(err)
	h.reportLimit("the size of `bub`", measurement{float64(binary.Size()), megabytes}, 15e6)
}

const picoclawConfig = `{
  "version": 3,
  "agents": {"defaults": {"workspace": %q, "model_name": "m"}},
  "model_list": [{"model_name": "m", "model": "openai/m", "api_keys": ["not-a-real-key"], "api_base": %q}]
}`

func (h *harness) newPicoclawTrial(m *modelServer) trial {
	if h.picoclaw == "" {
		return nil
	}
	peer := h.newIsolatedCommand(h.picoclaw, "agent", "--message", "hello")
	peer = peer.withEnv("PICOCLAW_CONFIG=" + h.writeFile(h.createDir("picoclaw"), "config.json", fmt.Sprintf(picoclawConfig, peer.dir, m.url)))
	return func() sample {
		sessions, err := filepath.Glob(filepath.Join(peer.dir, "sessions", "*"))
		h.assertNoError(err)
		for _, file := range sessions {
			h.assertNoError(os.Remove(file))
		}
		return h.runCommand(peer, m.reply)
	}
}
