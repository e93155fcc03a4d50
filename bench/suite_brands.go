package main

import (
	"fmt"
	"path/filepath"
)

// runBrandsSuite measures 30 brands that extend one manifest.
func runBrandsSuite(h *harness) {
	const brands = 30
	p := h.buildProject(projectSpec{extends: "bub"})
	for i := range brands {
		h.writeFile(p.dir, fmt.Sprintf("brands/b%d/bub.toml", i), fmt.Sprintf("name = \"b%d\"\nextends = \"../../bub.toml\"\n", i))
	}
	last := fmt.Sprint("b", brands-1)
	ours := func() sample {
		return p.buildAndVerify(h.newBubgenCommand(p.dir, "build", "./brands/..."), filepath.Join("dist", last))
	}
	baseline := func() sample {
		return p.buildAndVerify(newGoBuildCommand(p.dir, "bare/", "./brands/..."), filepath.Join("bare", last))
	}

	got := h.compareTrials(15, ours, baseline)
	h.reportRatio("30 brands, no changes", got[0].toDuration(), "go build", got[1].toDuration(), 1.1)
	// Linking 60 binaries is too slow to repeat.
	p.editBody()
	got[0] = ours()
	p.editBody()
	got[1] = baseline()
	h.reportRatio("30 brands, a shared function edited", got[0].toDuration(), "go build", got[1].toDuration(), 1.1)

	got = h.compareTrials(3, h.newCommandTrial(h.newBubgenCommand(p.dir, "check", "./brands/..."), ""), h.newCommandTrial(h.newBubgenCommand(p.dir, "check", "./brands/b0"), ""))
	h.reportRatio("`bubgen check`, 30 brands", got[0].toDuration(), "one brand", got[1].toDuration(), 3)
}
