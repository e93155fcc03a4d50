package main

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

// runCommandsSuite runs each command that no other suite times.
func runCommandsSuite(h *harness) {
	h.reportGrowth(4000, h.measureAgentCommands)
	h.reportGrowth(20, h.measureBubgenCommands)
}

func (h *harness) measureAgentCommands(n int) (timings []timing) {
	m := h.startModel(3)
	agent := h.newAgentCommand(h.buildToolsAgent(), m)
	measureCommand := func(line, input, expected string, args ...string) {
		timings = append(timings, timing{"`bub " + line + "`, " + input, h.runCommand(agent.withArgs(strings.Fields(line)...).withArgs(args...), expected)})
	}

	h.importHistory(agent, "cli:local", n, shortExchange, false)
	entries := fmt.Sprint(n, " entries")
	measureCommand("tape list", entries, "__")
	measureCommand("tape show", entries, formatLastAnswer(n))
	measureCommand("tape show --json", entries, formatLastAnswer(n))
	measureCommand("tape show --context", entries, formatLastAnswer(n))

	message := repeatFormat(n, "This is line %d.\n")
	timings = append(timings, timing{fmt.Sprint("`bub run -`, ", n, " lines"), h.runCommand(agent.withArgs("run", "-", "--session-id", "long").withStdin(message), m.reply)})

	servers := fmt.Sprint(n/4000, " servers")
	for i := range n/4000 - 1 {
		h.runCommand(agent.withArgs("mcp", "add", fmt.Sprint("s", i), "--", h.buildProgram(".", "./mcpserver")), "")
	}
	measureCommand("mcp add", servers, "last", "last", "--", h.buildProgram(".", "./mcpserver"))
	measureCommand("mcp list", servers, "last_echo")
	measureCommand("mcp remove", servers, "last", "last")

	home := h.createDir("home")
	agent = agent.withEnv("BUB_HOME=" + home)
	h.writeFile(home, "config.yml", "telegram:\n  allow_users:\n"+repeatFormat(n/10, "    - user%d\n"))
	users := fmt.Sprint(n/10, " listed users")
	measureCommand("onboard --set", users, "config.yml", "max_steps=77")
	measureCommand("config", users, "77")
	measureCommand("hooks", users, "BuildPrompt")
	measureCommand("version --json", users, "webhook")
	measureCommand("completion bash", users, "complete")
	measureCommand("--help", users, "gateway")
	h.writeFile(agent.dir, ".env", repeatFormat(n/10, "NAME%d=value\n")+"BUB_MAX_STEPS=5\n")
	measureCommand("config trust", fmt.Sprint(n/10, " variables"), ".env")
	return timings
}

func (h *harness) measureBubgenCommands(n int) (timings []timing) {
	p := h.buildProject(projectSpec{extends: "echo", plugins: n, tools: n, skills: n, target: runtime.GOOS + "/" + runtime.GOARCH})
	measureCommand := func(line, expected string) {
		cost := h.runCommand(h.newBubgenCommand(p.dir, strings.Fields(line)...).withEnv("ACME_HOME="+h.createDir("home")), expected)
		timings = append(timings, timing{fmt.Sprintf("`bubgen %s`, %d plugins, tools and skills", line, n), cost})
	}
	last := fmt.Sprint("p", n-1)
	measureCommand("version", "bubgen")
	measureCommand("completion bash", "complete")
	measureCommand("list hooks", "BuildPrompt")
	measureCommand("list plugins", "filetape")
	measureCommand("list distros", "team")
	measureCommand("generate", "")
	measureCommand("check --format json", "")
	measureCommand("explain", last)
	measureCommand("explain --format json", last)
	measureCommand("explain --format mermaid", last)
	measureCommand("run -- hooks", last)
	measureCommand("release", "checksums.txt")
	measureCommand("release --image", "image.tar")
	measureCommand("new skill extra", "extra")
	measureCommand("new plugin extra --hook BuildPrompt", "extra")
	measureCommand("add files", "fs.read")
	measureCommand("remove files", "files")
	measureCommand("update", "")
	p.runBubgenBuild()
	h.runCommand(h.newIsolatedCommand(filepath.Join(p.dir, "dist", "acme"), "hooks"), "extra")
	return timings
}
