package scenario

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/internal/toolpolicy"
)

// Load reads the scenario in file. Errors are in its Problems.
func Load(file string) *Scenario {
	d := &decoder{Scenario{Name: strings.TrimSuffix(filepath.Base(file), ".toml"), File: file, files: map[string]string{}}}
	var err error
	if d.root, err = manifest.ParseFile(file); err != nil {
		d.Problems.AddError(diag.FileStart(file), err)
		return &d.Scenario
	}
	stubs := map[string]protocol.Stub{}
	var turns []*manifest.Value
	d.decodeTable(d.root, "the scenario", keyDecoders{
		"files": func(v *manifest.Value) {
			for name, content := range d.getTable(v, "files") {
				d.checkPath(name, content.Key)
				d.files[name] = d.getString(content, "the content of a file")
			}
		},
		"config": func(v *manifest.Value) { d.getTable(v, "config"); d.config = v },
		"stubs":  func(v *manifest.Value) { d.decodeStubs(v, stubs) },
		"turn":   func(v *manifest.Value) { turns = d.getList(v, "turn") },
	})
	for _, v := range turns {
		d.turns = append(d.turns, d.decodeTurn(v, maps.Clone(stubs)))
	}
	if !d.Problems.HasErrors() && !slices.ContainsFunc(d.turns, func(t *turn) bool { return len(t.expectations) > 0 }) {
		d.addError(diag.FileStart(file), "the scenario expects nothing, so it cannot fail").
			Fixf(`add a [[turn]] with a [turn.expect] table, such as reply_contains = ["text"]`)
	}
	return &d.Scenario
}

// A decoder fills a Scenario from its TOML values.
type decoder struct{ Scenario }

// keyDecoders maps each valid key of a table to the function that decodes its value.
type keyDecoders map[string]func(*manifest.Value)

func (d *decoder) addError(pos diag.Pos, format string, args ...any) *diag.Diagnostic {
	return d.Problems.Errorf(diag.InvalidScenario, pos, format, args...)
}

func (d *decoder) decodeTable(v *manifest.Value, name string, decoders keyDecoders) {
	table := d.getTable(v, name)
	for _, key := range v.Keys() {
		if decode := decoders[key]; decode != nil {
			decode(table[key])
		} else {
			d.addError(table[key].Key, "unknown key %s in %s", key, name).SuggestOneOf(key, slices.Sorted(maps.Keys(decoders)))
		}
	}
}

func (d *decoder) decodeTurn(v *manifest.Value, stubs map[string]protocol.Stub) *turn {
	t := &turn{pos: v.Pos}
	t.Stubs = stubs
	d.decodeTable(v, "a turn", keyDecoders{
		"user": func(v *manifest.Value) { t.Content = d.getString(v, "user") },
		"role": func(v *manifest.Value) {
			roles := []string{"guest", "operator"}
			role := d.getString(v, "role")
			if t.IsGuest = role == "guest"; !slices.Contains(roles, role) {
				d.addError(v.Pos, "unknown role %q", role).SuggestOneOf(role, roles)
			}
		},
		"approve": func(v *manifest.Value) {
			for _, pattern := range d.getStrings(v, "approve") {
				if err := toolpolicy.CheckPattern(pattern.Text); err != nil {
					d.addError(pattern.Pos, "invalid pattern %q: %v", pattern.Text, err)
				}
				t.Approve = append(t.Approve, pattern.Text)
				d.toolReferences = append(d.toolReferences, toolReference{StringValue: pattern, isPattern: true})
			}
		},
		"stubs": func(v *manifest.Value) { d.decodeStubs(v, t.Stubs) },
		"model": func(v *manifest.Value) {
			t.Script = []protocol.Response{}
			for _, step := range d.getList(v, "model") {
				t.Script, t.stepPositions = append(t.Script, d.decodeStep(step)), append(t.stepPositions, step.Pos)
			}
		},
		"expect": func(v *manifest.Value) { d.decodeExpectations(v, t) },
	})
	if v.Table() != nil && strings.TrimSpace(t.Content) == "" {
		d.addError(v.Pos, "the turn has no message").Fixf(`add user = "text"`)
	}
	return t
}

func (d *decoder) decodeStep(v *manifest.Value) (step protocol.Response) {
	call := protocol.Call{Arguments: "{}"}
	d.decodeTable(v, "a model step", keyDecoders{
		"text": func(v *manifest.Value) { step.Text = d.getString(v, "text") },
		"call": func(v *manifest.Value) {
			call.Name = d.getString(v, "call")
			d.addToolReference(call.Name, v.Pos)
		},
		"args": func(v *manifest.Value) {
			d.getTable(v, "args")
			var text strings.Builder
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false) // Placeholders have angle brackets.
			if err := encoder.Encode(v.ToPlain()); err != nil {
				d.addError(v.Pos, "args cannot be encoded as JSON: %v", err)
			}
			call.Arguments = strings.TrimSpace(text.String())
		},
	})
	switch table := v.Table(); {
	case table["call"] != nil:
		step.Calls = []protocol.Call{call}
	case table != nil && (table["text"] == nil || table["args"] != nil):
		d.addError(v.Pos, "a model step needs text, or call with optional args")
	}
	return step
}

func (d *decoder) decodeStubs(v *manifest.Value, stubs map[string]protocol.Stub) {
	for name, stub := range d.getTable(v, "stubs") {
		d.addToolReference(name, stub.Key)
		if message := stub.Table()["error"]; message != nil && len(stub.Table()) == 1 {
			stubs[name] = protocol.Stub{Text: d.getString(message, "error"), IsError: true}
		} else if text, isString := stub.Data.(string); isString {
			stubs[name] = protocol.Stub{Text: text}
		} else {
			d.addError(stub.Key, `the stub of %s must be a string or { error = "text" }`, name).Fixf(`put a tool name that has a dot in quotes, as in "web.fetch"`)
		}
	}
}

func (d *decoder) addToolReference(name string, pos diag.Pos) {
	reference := toolReference{}
	reference.Text, reference.Pos = name, pos
	d.toolReferences = append(d.toolReferences, reference)
}

func (d *decoder) checkPath(name string, pos diag.Pos) {
	if !filepath.IsLocal(name) || filepath.Clean(name) == "." {
		d.addError(pos, "%q is not the path of a file inside the workspace", name).Fixf("use a relative path without ..")
	}
}

func (d *decoder) getTable(v *manifest.Value, name string) map[string]*manifest.Value {
	if v.Table() == nil {
		d.addError(v.Pos, "%s must be a table", name)
	}
	return v.Table()
}

func (d *decoder) getList(v *manifest.Value, name string) []*manifest.Value {
	list, isList := v.Data.([]*manifest.Value)
	if !isList {
		d.addError(v.Pos, "%s must be a list", name).Fixf("write a list as [item, item], or each table of a list as [[name]]")
	}
	return list
}

func (d *decoder) getString(v *manifest.Value, name string) string {
	text, isString := v.Data.(string)
	if !isString {
		if problem := d.addError(v.Pos, "%s must be a string", name); v.Table() != nil {
			problem.Fixf(`put a key that has a dot in quotes, as in "notes.txt"`)
		}
	}
	return text
}

// getStrings accepts a list of strings or a single string. It reports and omits an empty string.
func (d *decoder) getStrings(v *manifest.Value, name string) (texts []manifest.StringValue) {
	items, isList := v.Data.([]*manifest.Value)
	if !isList {
		items = []*manifest.Value{v}
	}
	for _, item := range items {
		if text, _ := item.Data.(string); text != "" {
			texts = append(texts, manifest.StringValue{Text: text, SourceLocation: item.SourceLocation})
		} else {
			d.addError(item.Pos, "each entry of %s must be a string that is not empty", name)
		}
	}
	return texts
}
