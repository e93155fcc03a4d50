package resolve

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
)

func TestCopiedReplacesFollowTheirSource(t *testing.T) {
	const toOld, toNew = "replace example.com/lib => ../old", "replace example.com/lib => ../new"
	const own, copied = "replace example.com/lib => ./old", "replace example.com/lib => ./old " + copiedCommentPrefix + "example.com/a"
	for name, test := range map[string]struct{ project, pluginA, pluginB, listed, listedByOther, expected string }{
		"added":                {pluginA: toNew, listed: "'./a'", expected: "./new from example.com/a"},
		"changed":              {project: copied, pluginA: toNew, listed: "'./a'", expected: "./new from example.com/a"},
		"removed":              {project: copied, listed: "'./a'"},
		"plugin unlisted":      {project: copied, pluginA: toOld},
		"another brand's":      {project: copied, pluginA: toOld, listedByOther: "'../a'", expected: "./old from example.com/a"},
		"moved to another":     {project: copied, pluginB: toOld, listed: "'./a', './b'", expected: "./old from example.com/b"},
		"unmarked copy":        {project: own, pluginA: toOld, listed: "'./a'", expected: "./old from example.com/a"},
		"unmarked override":    {project: own, pluginA: toNew, listed: "'./a'", expected: "./old from  warning"},
		"override with reason": {project: own + " // fork", pluginA: toNew, listed: "'./a'", expected: "./old from"},
		"plugins disagree":     {pluginA: toOld, pluginB: toNew, listed: "'./a', './b'", expected: "./old from example.com/a error"},
	} {
		t.Run(name, func(t *testing.T) {
			root, tree := t.TempDir(), files.Set{}
			for path, text := range map[string]string{
				"go.mod":   "module local/acme\nrequire github.com/bubgen/bubgen v0.1.0\nreplace github.com/bubgen/bubgen => ./.bub/sdk\n" + test.project,
				"bub.toml": "name = 'acme'\nplugins = [" + test.listed + "]", "other/bub.toml": "plugins = [" + test.listedByOther + "]",
				"a/go.mod": "module example.com/a\n" + test.pluginA, "a/a.go": "package a",
				"b/go.mod": "module example.com/b\n" + test.pluginB, "b/b.go": "package b",
			} {
				tree[filepath.Join(root, path)] = []byte(text + "\n")
			}
			if _, err := tree.Apply(); err != nil {
				t.Fatal(err)
			}
			mf, _ := manifest.Load(filepath.Join(root, "bub.toml"))
			m, err := Open(root, Options{Manifests: []*manifest.Manifest{mf}})
			if err != nil {
				t.Fatal(err)
			}
			problems, got := m.AddManifest(mf), ""
			if r := findReplace(m.file, "example.com/lib"); r != nil {
				got = r.New.Path + " from " + getCopySource(r)
			}
			if problems.HasErrors() {
				got += " error"
			} else if problems != nil {
				got += " warning"
			}
			if strings.TrimSpace(got) != test.expected {
				t.Errorf("got %q, expected %q\n%v", got, test.expected, problems)
			}
		})
	}
}
