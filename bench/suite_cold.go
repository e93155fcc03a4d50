package main

// runColdSuite builds a new project with empty caches, but with its modules downloaded. It takes too long to repeat.
func runColdSuite(h *harness) {
	h.buildProject(projectSpec{extends: "bub"})
	p := h.writeProject(projectSpec{extends: "bub"})
	createEmptyCaches := func() []string {
		return []string{"GOCACHE=" + h.createDir("gocache"), "XDG_CACHE_HOME=" + h.createDir("cache")}
	}
	ours, baseline := p.runBubgenBuild(createEmptyCaches()...), p.runGoBuild(createEmptyCaches()...)
	h.reportRatio("a first `bubgen build`, cold cache", ours.toDuration(), "go build", baseline.toDuration(), 1.1)
}
