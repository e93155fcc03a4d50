package manifest_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/manifest"
)

var updateSchema = flag.Bool("update-schema", false, "rewrite the copy of the schema in docs")

func parseSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema := new(jsonschema.Schema)
	if err := json.Unmarshal(manifest.Schema(), schema); err != nil {
		t.Fatal(err)
	}
	return schema
}

func loadDiagnostics(t *testing.T, text string) diag.List {
	t.Helper()
	_, problems := manifest.Load(openDraft(t, text).File)
	return problems
}

func TestSchemaKeysMatchDecoderKeys(t *testing.T) {
	root := parseSchema(t)
	for text, table := range map[string]*jsonschema.Schema{
		"zzzzzzzz = 1":                               root,
		"tools.zzzzzzzz = 1":                         root.Properties["tools"],
		"build.zzzzzzzz = 1":                         root.Properties["build"],
		"skills = [{ git = 'a', zzzzzzzz = 1 }]":     root.Properties["skills"].Items.AnyOf[1],
		"plugins = [{ use = 'echo', zzzzzzzz = 1 }]": root.Properties["plugins"].Items.AnyOf[1],
	} {
		expected := "use one of: " + strings.Join(slices.Sorted(maps.Keys(table.Properties)), ", ")
		if problems := loadDiagnostics(t, text); len(problems) != 1 || problems[0].Fix != expected {
			t.Errorf("expected the fix %q from the schema, got: %v", expected, problems)
		}
	}
}

func TestSchemaAndDecoderAgree(t *testing.T) {
	resolved, err := parseSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	texts := []string{"extends = 'bub'\nwithout = ['shell']", "plugins = [{ as = 'a' }]", "plugins = [{ use = './a', as = 'b' }]"}
	for _, key := range append(manifest.TopLevelKeys(), "order", "order.OnError", "config", "tools", "tools.allow", "tools.deny", "tools.confirm", "build", "build.sdk", "build.tags", "build.targets") {
		for _, value := range []string{"1", "'echo'", "{}", "[]", "[1]", "['']", "['echo']", "['linux/arm64', 'a b']"} {
			if key != "without" && key != "instructions" || !strings.Contains(value, "['echo") && !strings.Contains(value, "['linux") { // The schema cannot know which plugins and files exist.
				texts = append(texts, key+" = "+value)
			}
		}
	}
	texts = append(texts, "build.sdk = 'copy'", "build.sdk = 'module'", "name = 'a b'", "version = '1 2'", "plugins = ['ecko']", "plugins = ['example.com/a']", "build.targets = ['linux/arm64']")
	for _, name := range manifest.Distros() {
		text, _ := manifest.ReadDistro(name)
		texts = append(texts, string(text))
	}
	for _, text := range texts {
		var document map[string]any
		if err := toml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		schemaErr, problems := resolved.Validate(document), loadDiagnostics(t, text)
		if (schemaErr != nil) != problems.HasErrors() {
			t.Errorf("%s\nschema error: %v\ndecoder diagnostics: %v", text, schemaErr, problems)
		}
	}
}

func TestDocsSchemaIsUpToDate(t *testing.T) {
	const path = "../../docs/" + manifest.SchemaName
	if *updateSchema {
		_ = os.WriteFile(path, manifest.Schema(), 0o644)
	}
	if text, err := os.ReadFile(path); err != nil || !files.EqualText(text, manifest.Schema()) {
		t.Errorf("%s is stale (%v); run this test with -update-schema", path, err)
	}
}
