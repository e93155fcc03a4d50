package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A timing is the cost of one named step.
type timing struct {
	workload string
	cost     sample
}

// reportGrowth runs steps with n = small and n = 10*small, and reports the ratio for each
// step.
func (h *harness) reportGrowth(small int, steps func(n int) []timing) {
	before := steps(small)
	for i, step := range steps(10 * small) {
		h.reportRatio(step.workload, step.cost.toDuration(), "10% of the input", before[i].cost.toDuration(), linearGrowthGoal)
	}
}

func (h *harness) buildToolsAgent() string {
	return h.buildAgent("tools", `plugins = ["webhook", "schedule", "mcp"]`)
}

// runToolsSuite calls each tool as an operator's command, in a running gateway.
func runToolsSuite(h *harness) { h.reportGrowth(4000, h.measureTools) }

func (h *harness) measureTools(n int) (timings []timing) {
	m := h.startModel(3)
	agent := h.newAgentCommand(h.buildToolsAgent(), m)
	text, lastLine := repeatFormat(n, "This is line %d.\n"), fmt.Sprintf("This is line %d", n-1)
	site := httptest.NewServer(http.FileServer(http.Dir(agent.dir)))
	defer site.Close()
	h.writeFile(agent.dir, "page.html", "<!doctype html>"+repeatFormat(n, "<p>This is line %d</p>"))
	h.writeSkills(filepath.Join(agent.dir, ".agents", "skills"), n/40)
	h.importHistory(agent, "webhook:local", n, shortExchange, true)
	w := h.startGateway(agent.withEnv("BUB_WEBHOOK_OPERATOR=true", "BUB_WEB_ALLOW="+site.Listener.Addr().String()).withArgs("gateway"))

	sendMessage := func(line, expected string) string {
		answer, _ := w.measureMessage(acceptJSON, "local", line, expected)
		return answer
	}
	measureTool := func(tool, input, arguments, expected string) {
		_, cost := w.measureMessage(acceptJSON, "local", ","+tool+" "+arguments, expected)
		timings = append(timings, timing{"`," + tool + "`, " + input, cost})
	}
	findSubmatch := func(pattern, text string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(text)
		if match == nil {
			h.Fatalf("expected %s, got %.1000q", pattern, text)
		}
		return match[1]
	}
	lines, entries, skills, jobs := fmt.Sprint(n, " lines"), fmt.Sprint(n, " entries"), fmt.Sprint(n/40, " skills"), fmt.Sprint(n/400, " jobs")

	sendMessage("hello", m.reply)
	measureTool("help", entries, "", "fs.read")
	measureTool("model", entries, "", "openai:m")
	measureTool("reasoning_effort", entries, "low", "low")
	measureTool("tape.info", entries, "", "last_anchor: recent")
	measureTool("tape.anchors", entries, "", "recent")
	measureTool("tape.search", entries, "'two files'", formatLastAnswer(n))
	measureTool("subagent", entries, "hello session=inherit", m.reply)
	measureTool("tape.handoff", entries, "name=next summary=done", "next")
	measureTool("skill", skills, "s1", "of job 1 ")
	measureTool("tape.reset", entries, "archive=true", "rchive")

	measureTool("fs.write", lines, "notes.txt '"+text+"'", "notes.txt")
	measureTool("fs.edit", lines, "notes.txt 'line 7.' 'line seven.'", "notes.txt")
	measureTool("fs.read", lines, "notes.txt", "line seven.")
	measureTool("web.fetch", lines, site.URL+"/page.html", lastLine)
	measureTool("bash", lines, "'cat notes.txt'", lastLine)
	shell := findSubmatch(`(bash-\w+)`, sendMessage(",bash 'cat notes.txt; sleep 600' background=true", ""))
	h.waitUntil(time.Minute, func() bool { return strings.Contains(sendMessage(",bash.output "+shell, ""), lastLine) })
	measureTool("bash.output", lines, shell, lastLine)
	measureTool("bash.kill", lines, shell, shell)

	sendMessage(",tape.reset", "")
	m.queueToolCall("bash", `{"cmd":"cat notes.txt"}`)
	sendMessage("hello", "Done.")
	measureTool("spill.read", lines, findSubmatch(`with the handle (\w+)`, m.getLastRequest())+" from_end=true", lastLine)

	var job string
	for range n/400 - 1 {
		job = findSubmatch(`scheduled: (\w+)`, sendMessage(",schedule.add hello after_seconds=3600", ""))
	}
	measureTool("schedule.add", jobs, "hello after_seconds=3600", "scheduled")
	measureTool("schedule.list", jobs, "", job)
	measureTool("schedule.trigger", jobs, job, "triggered")
	measureTool("schedule.remove", jobs, job, "removed")
	return timings
}
