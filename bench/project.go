package main

import (
	"fmt"
	"path/filepath"
)

// newBubgenCommand returns a command that runs the checkout's bubgen in dir.
func (h *harness) newBubgenCommand(dir string, args ...string) command {
	return newToolCommand(dir, h.buildProgram("..", "./cmd/bubgen")).withArgs(args...)
}

// A project is a distribution named acme. Its plugin "mark" has a tool that returns marker,
// which identifies the edit that a binary was built from.
type project struct {
	*harness
	dir, marker, declaration string
}

// A projectSpec describes a project's contents other than the plugin "mark".
type projectSpec struct {
	extends                string
	plugins, tools, skills int
	target                 string // The only release target, if set.
}

// buildProject writes a project and builds it.
func (h *harness) buildProject(s projectSpec) *project {
	p := h.writeProject(s)
	p.runBubgenBuild()
	return p
}

// writeProject writes a project without building it.
func (h *harness) writeProject(s projectSpec) *project {
	p := &project{harness: h, dir: h.createDir("project"), marker: "first", declaration: "first"}
	manifest := fmt.Sprintf("name = \"acme\"\nversion = \"1.0.0\"\nextends = %q\nskills = [%s]\nplugins = [\n  \"./plugins/mark\",\n%s]\n",
		s.extends, repeatFormat(s.skills, `"./skills/s%d", `), repeatFormat(s.plugins, "  \"./plugins/p%d\",\n"))
	if s.target != "" {
		manifest += fmt.Sprintf("[build]\ntargets = [%q]\n", s.target)
	}
	h.writeFile(p.dir, "bub.toml", manifest)
	for i := range s.plugins {
		h.writeFile(p.dir, fmt.Sprintf("plugins/p%d/plugin.go", i), fmt.Sprintf(pluginSource, i))
	}
	h.writeFile(p.dir, "plugins/mark/tools.go", "package mark\n"+repeatFormat(s.tools, toolSource))
	h.writeSkills(filepath.Join(p.dir, "skills"), s.skills)
	p.writeMarkPlugin()
	return p
}

// writeSkills writes n skills of about 2 KB each into dir.
func (h *harness) writeSkills(dir string, n int) {
	for i := range n {
		h.writeFile(dir, fmt.Sprintf("s%d/SKILL.md", i),
			fmt.Sprintf("---\nname: s%d\ndescription: Explains how to do job %[1]d, and when to.\n---\n%s", i, repeatFormat(50, fmt.Sprintf("Step %%d of job %d is to do the next thing.\n", i))))
	}
}

const pluginSource = `package p%d

import "github.com/bubgen/bubgen/runtime/bub"

type Config struct {
	// Deny is a tool that may not be called.
	Deny string
}

type Plugin struct{ cfg Config }

func New(cfg Config) *Plugin { return &Plugin{cfg} }

func (p *Plugin) BeforeToolCall(call *bub.ToolCall) *bub.ToolDecision {
	if call.Name == p.cfg.Deny {
		return bub.Deny("this tool is off here")
	}
	return nil
}
`

const toolSource = `
type Args%[1]d struct {
	// City is the name as people write it.
	City string
}

// Tool%[1]d names a city.
//
//bub:tool tool%[1]d
func Tool%[1]d(in Args%[1]d) string { return in.City }
`

const markSource = `package mark

const %s = 0

// Mark says which edit this is.
//
//bub:tool mark
//go:noinline
func Mark() string { return %q }
`

func (p *project) writeMarkPlugin() {
	p.writeFile(p.dir, "plugins/mark/mark.go", fmt.Sprintf(markSource, p.declaration, p.marker))
}

// The edits that precede a rebuild. editDeclaration invalidates bubgen's analysis cache.
func (p *project) editNothing()     {}
func (p *project) editBody()        { p.marker = generateName(); p.writeMarkPlugin() }
func (p *project) editDeclaration() { p.declaration = generateName(); p.editBody() }

// runBubgenBuild runs bubgen build.
func (p *project) runBubgenBuild(env ...string) sample {
	return p.buildAndVerify(p.newBubgenCommand(p.dir, "build").withEnv(env...), "dist/acme")
}

// runGoBuild compiles the generated code with the go command only.
func (p *project) runGoBuild(env ...string) sample {
	return p.buildAndVerify(newGoBuildCommand(p.dir, "bare/acme", "./cmd/acme").withEnv(env...), "bare/acme")
}

// buildAndVerify runs build, and asserts that binary includes the latest edit.
func (p *project) buildAndVerify(build command, binary string) sample {
	cost := p.runCommand(build, "")
	p.runCommand(p.newIsolatedCommand(filepath.Join(p.dir, binary), "run", ",mark"), p.marker)
	return cost
}

// newRebuildTrials returns trials of bubgen build and of go build, each preceded by edit.
func (p *project) newRebuildTrials(edit func(*project)) (ours, baseline trial) {
	return func() sample { edit(p); return p.runBubgenBuild() }, func() sample { edit(p); return p.runGoBuild() }
}
