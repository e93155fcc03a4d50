package project

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/filesystem"
)

const editorPlugin = `package jira

import (
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
)

type Mode string

const (
	Fast Mode = "fast"
	Safe Mode = "safe"
)

type Filter struct {
	Mode Mode
	Any  []Filter
}

type Config struct {
	Token bub.Secret
	// Limit is the page size.
	Limit  int 'default:"5" maximum:"10"'
	Mode   Mode
	Retry  struct{ Delay time.Duration }
	Users  []string
	Hosts  map[string]string 'setting:",lone"'
	Filter *Filter
}

type Plugin struct{}

func New(Config) *Plugin { return nil }

//bub:command jira.search when=token
func (*Plugin) Search() {}
`

// compileSchema compiles text with a validator that shares no code with bubgen.
func compileSchema(t testing.TB, text []byte) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.RegisterFormat(&jsonschema.Format{Name: "byte", Validate: validateBase64})
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = compiler.AddResource("urn:schema", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("urn:schema")
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return compiled
}

func TestEditorSchemaAgreesWithCheck(t *testing.T) {
	t.Parallel()
	f := newTestProject(t)
	f.writeFile("go.mod", "module example.com/editor\n")
	f.writeFile("jira/jira.go", strings.ReplaceAll(editorPlugin, "'", "`"))
	generate := func(name string) {
		f.writeFile("bub.toml", "name = '"+name+"'\nplugins = ['./jira']\n")
		f.withProject(nil, func(p *Project) {
			if result := f.mustAnalyze(p); p.Generate(f.Context(), result) != nil {
				t.Fatal(result.Diagnostics())
			}
		})
	}
	generate("old")
	generate("acme")
	if filesystem.Exists(filepath.Join(f.Dir, "cmd", "old", manifest.SchemaName)) {
		t.Error("the schema of the previous name remains")
	}
	text, err := os.ReadFile(filepath.Join(f.Dir, "cmd", "acme", manifest.SchemaName))
	if err != nil {
		t.Fatal(err)
	}
	compiled := compileSchema(t, text)
	if got := compiled.Properties["tools"].Properties["deny"].Items.(*jsonschema.Schema).AnyOf[0].Enum.Values; len(got) != 1 || got[0] != "jira.search" {
		t.Errorf("the tool names are %v", got)
	}
	if got := compiled.Properties["config"].Properties["jira"].Properties["limit"].Description; got != "The page size." {
		t.Errorf("the description is %q", got)
	}

	validByLine := map[string]bool{
		"jira.limit = 10": true, "jira.limit = 11": false, "jira.limit = '1'": false, "jira.limt = 1": false, "jirra.limit = 1": false,
		"'jira.limit' = 1": true, "jira.mode = 'safe'": true, "jira.mode = 'purple'": false, "jira.token = 'x'": false,
		"jira.retry.delay = '90s'": true, "jira.retry.delay = '90'": false, "jira.retry = 1": false,
		"jira.users = ['a', 1]": true, "jira.users = 'a,b'": true, "jira.users = [true]": false,
		"jira.hosts = 'a'": true, "jira.hosts = { b = 'a' }": true, "jira.hosts = 1": false,
		"jira.filter.any = [{ any = [{ mode = 'fast' }] }]": true, "jira.filter.any = [{ any = [{ mode = 'x' }] }]": false,
		"guest_tools = ['jira.*']": true, "max_turns = 1.5": false,
	}
	var manifestFiles []string
	lineByName := map[string]string{}
	for line, isValid := range validByLine {
		name := "b" + strings.Repeat("x", len(manifestFiles))
		source := "name = '" + name + "'\nplugins = ['./jira']\n[config]\n" + line + "\n"
		f.writeFile(name+".toml", source)
		manifestFiles, lineByName[name] = append(manifestFiles, name+".toml"), line
		var document any
		if err := toml.Unmarshal([]byte(source), &document); err != nil {
			t.Fatal(err)
		}
		encoded, _ := json.Marshal(document)
		document, _ = jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		if err := compiled.Validate(document); (err == nil) != isValid {
			t.Errorf("%s: the schema's error is %v, expected valid = %t", line, err, isValid)
		}
	}
	f.withProject(manifestFiles, func(p *Project) {
		for _, b := range f.mustAnalyze(p).Brands {
			if line := lineByName[b.Name()]; b.Diagnostics.HasErrors() == validByLine[line] {
				t.Errorf("%s: the diagnostics are %v, expected valid = %t", line, b.Diagnostics, validByLine[line])
			}
		}
	})
}
