package main

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// runAuthoringSuite measures the project that bubgen init creates: the echo agent.
func runAuthoringSuite(h *harness) {
	p := h.buildProject(projectSpec{extends: "echo"})
	relink := func() sample {
		h.assertNoError(os.RemoveAll(filepath.Join(p.dir, "bare")))
		return p.runGoBuild()
	}
	got := h.compareTrials(5, h.measureNewProject, relink)
	h.reportRatio("`init`, `new plugin` and a first `build`", got[0].toDuration(), "a relink", got[1].toDuration(), 3)

	_, rebuild := p.newRebuildTrials((*project).editBody)
	got = h.compareTrials(7, h.newWatchTrial(h.buildProject(projectSpec{extends: "echo"})), relink, rebuild)
	const workload = "edit-to-response latency with `--watch`"
	h.reportRatio(workload, got[0].toDuration(), "a relink", got[1].toDuration(), 1.2)
	h.reportRatio(workload, got[0].toDuration(), "go build of that edit", got[2].toDuration(), noGoal)
}

func (h *harness) measureNewProject() (total sample) {
	dir, plugin := h.createDir("new"), generateName()
	acme := filepath.Join(dir, "acme")
	for _, step := range []command{h.newBubgenCommand(dir, "init", "acme"), h.newBubgenCommand(acme, "new", "plugin", plugin, "--hook", "BuildPrompt"), h.newBubgenCommand(acme, "build")} {
		total.seconds += h.runCommand(step, "").seconds
	}
	h.runCommand(h.newIsolatedCommand(filepath.Join(acme, "dist", "acme"), "hooks"), plugin)
	return total
}

// newWatchTrial starts run --watch, and returns a trial of one edit.
func (h *harness) newWatchTrial(p *project) trial {
	output, stdout, err := os.Pipe()
	h.assertNoError(err)
	defer stdout.Close()
	h.Cleanup(func() { _ = output.Close() })
	h.startProcess(h.newBubgenCommand(p.dir, "run", "--watch", "--", "run", ",mark").withEnv("ACME_HOME="+h.createDir("home")), stdout)
	lines := bufio.NewReader(output)
	waitForMarker := func() {
		h.assertNoError(output.SetReadDeadline(time.Now().Add(2 * time.Minute)))
		for line := ""; !strings.Contains(line, p.marker); h.assertNoError(err) {
			line, err = lines.ReadString('\n')
		}
	}
	waitForMarker()
	return func() sample {
		p.editBody()
		return measureTime(waitForMarker)
	}
}
