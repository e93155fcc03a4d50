package main

import (
	"fmt"
	"path/filepath"
)

const benchmarkScenario = `[[turn]]
user = "hello"
model = [{ call = "mark" }, { text = "Done." }]

[turn.expect]
called = ["mark"]
reply_contains = ["Done"]
`

// runScenariosSuite measures bubgen test on many scenarios, and on many brands.
func runScenariosSuite(h *harness) {
	const scenarioCount, brandCount = 100, 30
	p, model := h.buildProject(projectSpec{extends: "bub"}), h.startModel(1)
	for i := range scenarioCount {
		h.writeFile(p.dir, fmt.Sprintf("tests/s%d.toml", i), benchmarkScenario)
	}
	agent := h.newIsolatedCommand(filepath.Join(p.dir, "dist/acme")).withEnv("ACME_MODEL=openai:m", "ACME_API_KEY=not-a-real-key", "ACME_API_BASE="+model.url)
	runProcess := h.newFirstTurnTrial(agent, model)
	got := h.compareTrials(5, h.newCommandTrial(h.newBubgenCommand(p.dir, "test"), fmt.Sprint(scenarioCount, " passed")), func() (total sample) {
		for range scenarioCount {
			total.seconds += runProcess().seconds
		}
		return total
	})
	h.reportRatio("`bubgen test`, 100 scenarios, no changes", got[0].toDuration(), "100 `run` processes", got[1].toDuration(), 2)

	for i := range brandCount {
		h.writeFile(p.dir, fmt.Sprintf("brands/b%d/bub.toml", i), fmt.Sprintf("name = \"b%d\"\nextends = \"../../bub.toml\"\n", i))
	}
	testBrands := h.newCommandTrial(h.newBubgenCommand(p.dir, "test", "--run", "^s0$", "./brands/..."), fmt.Sprint(brandCount, " passed"))
	testBrands() // It generates the code. Linking 30 binaries is too slow to repeat further.
	p.editBody()
	ours := testBrands()
	p.editBody()
	baseline := p.buildAndVerify(newGoBuildCommand(p.dir, "bare/", "./brands/..."), filepath.Join("bare", "b0"))
	h.reportRatio("`bubgen test`, 30 brands, a shared function edited", ours.toDuration(), "go build", baseline.toDuration(), 1.25)
}
