package scenario

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestEditorSchemaAgreesWithTheDecoder(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../distros/bub/cmd/bub/scenario.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	const everyKey = `files.a = ""
config.model = "a:b"
stubs = { a = "", b = { error = "e" } }
[[turn]]
user = "u"
role = "guest"
approve = ["fs.*"]
stubs.a = ""
model = [{ call = "bash", args = { a = 1 }, text = "t" }]
[turn.expect]
reply_contains = "t"
reply_excludes = ["t"]
reply_matches = ["t"]
prompt_contains = ["t"]
prompt_excludes = ["t"]
error_contains = ["t"]
called = []
denied = ["bash"]
files = { a = "", b = false }
`
	for suffix, isValid := range map[string]bool{
		"": true, "reply = 1": false, "[other]": false, "[[turn]]": false,
		"[[turn]]\nuser = 'u'\nrole = 'admin'": false, "[[turn]]\nuser = 'u'\nmodel = [{ args = {} }]": false,
	} {
		file := filepath.Join(t.TempDir(), "s.toml")
		if err := os.WriteFile(file, []byte(everyKey+suffix), 0o600); err != nil {
			t.Fatal(err)
		}
		s := Load(file)
		if err := schema.Validate(s.root.ToPlain()); (err == nil) != isValid || s.Problems.HasErrors() == isValid {
			t.Errorf("with %q, the schema reports %v and the decoder %v; expected validity %v", suffix, err, s.Problems, isValid)
		}
	}
}
