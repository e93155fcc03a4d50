package main

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"
)

const (
	auditedModule = "example.com/feed"
	auditedGoMod  = "module " + auditedModule + "\n\ngo 1.27.0\n"
	auditedSource = `package feed

import (
	"net/http"

	htmltomarkdown "github.com/JohannesKaufmann/html-to-markdown/v2"
)

// Read returns the feed as Markdown.
//
//bub:tool feed.read
func Read() ([]byte, error) {
	response, err := http.Get("https://example.com")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return htmltomarkdown.ConvertReader(response.Body)
}
`
)

// runAuditSuite measures the review of a published plugin that uses a library.
func runAuditSuite(h *harness) {
	env := h.publishAuditedPlugin()
	createProject := func(entry string) *project {
		p := h.writeProject(projectSpec{extends: "echo"})
		h.writeFile(p.dir, "feed/feed.go", auditedSource)
		h.runCommand(h.newBubgenCommand(p.dir, "add", entry).withEnv(env...), "feed.read")
		p.runBubgenBuild(env...)
		return p
	}
	audited, local := createProject(auditedModule), createProject("./feed")

	got := h.compareTrials(3, func() sample {
		uncached := h.newBubgenCommand(audited.dir, "audit").withEnv(env...).withEnv("XDG_CACHE_HOME=" + h.createDir("cache"))
		return h.runCommand(uncached, "network")
	}, func() sample {
		cold := newToolCommand(audited.dir, "go", "build", "-trimpath", auditedModule).withEnv(env...).withEnv("GOCACHE=" + h.createDir("gocache"))
		return h.runCommand(cold, "")
	})
	h.reportRatio("`bubgen audit` of a new plugin", got[0].toDuration(), "compiling it and its dependencies", got[1].toDuration(), 1)

	measureRebuild := func(workload string, edit func(*project), runs int) {
		newTrial := func(p *project) trial { return func() sample { edit(p); return p.runBubgenBuild(env...) } }
		got := h.compareTrials(runs, newTrial(audited), newTrial(local))
		h.reportRatio("`bubgen build` with a locked plugin, "+workload, got[0].toDuration(), "a local plugin", got[1].toDuration(), 1.05)
	}
	measureRebuild("no changes", (*project).editNothing, 15)
	measureRebuild("a declaration edited", (*project).editDeclaration, 5)
}

// publishAuditedPlugin writes auditedModule to a file proxy, and returns the
// environment that uses it, with a temporary module cache and the user's build cache.
func (h *harness) publishAuditedPlugin() (env []string) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, text := range map[string]string{"go.mod": auditedGoMod, "feed.go": auditedSource} {
		file, err := writer.Create(auditedModule + "@v1.0.0/" + name)
		h.assertNoError(err)
		_, err = io.WriteString(file, text)
		h.assertNoError(err)
	}
	h.assertNoError(writer.Close())
	proxy := h.createDir("proxy")
	for name, text := range map[string]string{"list": "v1.0.0\n", "v1.0.0.info": `{"Version": "v1.0.0"}`, "v1.0.0.mod": auditedGoMod, "v1.0.0.zip": archive.String()} {
		h.writeFile(proxy, auditedModule+"/@v/"+name, text)
	}
	output, _ := h.captureOutput(newToolCommand(proxy, "go", "env", "GOMODCACHE", "GOCACHE"))
	moduleCache, buildCache, _ := strings.Cut(strings.TrimSpace(output), "\n")
	return []string{
		"GOPROXY=file://" + proxy + ",file://" + moduleCache + "/cache/download", "GOSUMDB=off",
		"GOMODCACHE=" + h.createDir("modules"), "GOCACHE=" + buildCache, "GOFLAGS=-buildvcs=false -modcacherw",
	}
}
