package main

import (
	"fmt"
	"path/filepath"
)

// runScaleSuite measures how rebuild time grows with a tenfold project. The edit invalidates
// the analysis cache.
func runScaleSuite(h *harness) {
	skills := h.createDir("skills")
	h.writeSkills(skills, 1000)
	const noSkills = "without = [\"skill-creator\", \"repo-map\"]\n"
	m := h.startModel(3)
	many := h.newAgentCommand(h.buildAgent("skills", noSkills+fmt.Sprintf("skills = [%q]", filepath.Join("..", filepath.Base(skills)))), m)
	none := h.newAgentCommand(h.buildAgent("noskills", noSkills), m)
	h.runCommand(many.withArgs("run", ",skill s999"), "of job 999")
	got := h.compareTrials(31, h.newFirstTurnTrial(many, m), h.newFirstTurnTrial(none, m))
	h.reportRatio("`run` with 1,000 built-in skills", got[0].toDuration(), "none", got[1].toDuration(), 1.5)

	for _, c := range []struct {
		workload     string
		rounds       int
		small, large projectSpec
	}{
		{"50 to 500 tools", 9, projectSpec{extends: "echo", tools: 50}, projectSpec{extends: "echo", tools: 500}},
		{"100 to 1,000 skills", 9, projectSpec{extends: "echo", skills: 100}, projectSpec{extends: "echo", skills: 1000}},
		{"200 to 2,000 plugins", 3, projectSpec{extends: "echo", plugins: 200}, projectSpec{extends: "echo", plugins: 2000}},
	} {
		oursSmall, baselineSmall := h.buildProject(c.small).newRebuildTrials((*project).editDeclaration)
		oursLarge, baselineLarge := h.buildProject(c.large).newRebuildTrials((*project).editDeclaration)
		got := h.compareTrials(c.rounds, oursLarge, oursSmall, baselineLarge, baselineSmall)
		h.reportRatio("a full rebuild's growth, "+c.workload, measurement{got[0].seconds / got[1].seconds, factor}, "go build", measurement{got[2].seconds / got[3].seconds, factor}, 1)
		h.reportRatio("full rebuild of the larger project", got[0].toDuration(), "go build", got[2].toDuration(), noGoal)
	}
}
