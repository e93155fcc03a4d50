package main

// runBuildSuite rebuilds the bub distribution with one local plugin.
func runBuildSuite(h *harness) {
	p := h.buildProject(projectSpec{extends: "bub"})
	for _, c := range []struct {
		workload string
		edit     func(*project)
		runs     int
		goal     float64
	}{
		{"no changes", (*project).editNothing, 15, 1.3},
		{"a function body edited", (*project).editBody, 7, 1.12},
		{"a declaration edited", (*project).editDeclaration, 3, noGoal},
	} {
		ours, baseline := p.newRebuildTrials(c.edit)
		got := h.compareTrials(c.runs, ours, baseline)
		h.reportRatio("`bubgen build`, "+c.workload, got[0].toDuration(), "go build", got[1].toDuration(), c.goal)
	}

	newCheckTrial := func(plugins int) trial {
		return h.newCommandTrial(h.newBubgenCommand(h.buildProject(projectSpec{extends: "echo", plugins: plugins}).dir, "check"), "")
	}
	got := h.compareTrials(5, newCheckTrial(200), newCheckTrial(10))
	h.reportRatio("`bubgen check`, 200 plugins", got[0].toDuration(), "10 plugins", got[1].toDuration(), 3)
}
