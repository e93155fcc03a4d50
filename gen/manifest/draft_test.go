package manifest_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

func openDraft(t testing.TB, text string) *manifest.Draft {
	t.Helper()
	file := filepath.Join(t.TempDir(), manifest.FileName)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	d, err := manifest.OpenDraft(file)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func encodeDraft(t testing.TB, d *manifest.Draft, editErr error) string {
	t.Helper()
	text, err := d.Bytes()
	if editErr != nil || err != nil {
		t.Fatal(editErr, err)
	}
	return string(text)
}

// encoders convert text to the encodings and line endings that editors use.
var encoders = map[string]func(string) string{
	"LF":       func(text string) string { return text },
	"BOM CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	"UTF-16": func(text string) string {
		text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return text
	},
}

// layouts are lists before and after "x" is appended. Removing "x" restores the first.
var layouts = [][2]string{
	{"plugins = []\n", "plugins = [\"x\"]\n"},
	{"plugins = ['a'] # é, ]\n", "plugins = ['a', \"x\"] # é, ]\n"},
	{"plugins = [ 'a' ]", "plugins = [ 'a', \"x\" ]"},
	{"plugins = ['a',]\n", "plugins = ['a', \"x\",]\n"},
	{"plugins = [\n]\n", "plugins = [\n  \"x\",\n]\n"},
	{"plugins = [ # why\n\t'a', # first\n\t# 'b',\n]\n", "plugins = [ # why\n\t'a', # first\n\t# 'b',\n\t\"x\",\n]\n"},
	{"plugins = [\n    'a' # first\n]\n", "plugins = [\n    'a', # first\n    \"x\"\n]\n"},
	{"plugins = ['a',\n           'b']\n", "plugins = ['a',\n           'b',\n           \"x\"]\n"},
	{"\"plugins\" = [{ use = './a,]', as = 'b' }]\n", "\"plugins\" = [{ use = './a,]', as = 'b' }, \"x\"]\n"},
	{
		"description = '''\nplugins = [\n'''\nplugins = []\n[config]\nplugins = []\n",
		"description = '''\nplugins = [\n'''\nplugins = [\"x\"]\n[config]\nplugins = []\n",
	},
}

func TestAppendAndRemovePreserveLayout(t *testing.T) {
	for encodingName, encode := range encoders {
		for _, layout := range layouts {
			before, after := encode(layout[0]), encode(layout[1])
			d := openDraft(t, before)
			if got := encodeDraft(t, d, d.Append("plugins", "x")); got != after {
				t.Errorf("%s: appending to %q gave %q", encodingName, before, got)
			}
			d = openDraft(t, after)
			if got := encodeDraft(t, d, d.Remove("plugins", "x")); got != before {
				t.Errorf("%s: removing from %q gave %q", encodingName, after, got)
			}
		}
	}
}

func TestAppendCreatesListBeforeFirstTable(t *testing.T) {
	for before, after := range map[string]string{
		"name = 'a'":                           "name = 'a'\nskills = [\"x\"]",
		"name = 'a' # me\r\n\r\n[config]\r\n":  "name = 'a' # me\r\nskills = [\"x\"]\r\n\r\n[config]\r\n",
		"plugins = [\n]\n# Mine.\n[config]\n":  "plugins = [\n]\nskills = [\"x\"]\n# Mine.\n[config]\n",
		"[config.skills]\nskills = ['mine']\n": "skills = [\"x\"]\n[config.skills]\nskills = ['mine']\n",
	} {
		d := openDraft(t, before)
		if got := encodeDraft(t, d, d.Append("skills", "x")); got != after {
			t.Errorf("appending to %q gave %q", before, got)
		}
	}
}

func TestRemovePreservesComments(t *testing.T) {
	for before, after := range map[string]string{
		"plugins = ['x', 'a']":                          "plugins = ['a']",
		"plugins = ['a', 'x', 'b']":                     "plugins = ['a', 'b']",
		"plugins = [\n  'x', # why\n  'a',\n]":          "plugins = [\n  # why\n  'a',\n]",
		"plugins = [\n  'a', 'x', # why\n]":             "plugins = [\n  'a', # why\n]",
		"plugins = [\n  { use = 'x', as = 'y' },\n'a']": "plugins = [\n'a']",
	} {
		d := openDraft(t, before)
		if got := encodeDraft(t, d, d.Remove("plugins", "x")); got != after {
			t.Errorf("removing from %q gave %q", before, got)
		}
	}
}

func TestAppendRejectsNonListValue(t *testing.T) {
	for _, text := range []string{"[[plugins]]\nuse = 'echo'\n", "plugins = 'echo'\n", "plugins = ["} {
		if d := openDraft(t, text); d.Append("plugins", "x") == nil || d.Changed() {
			t.Errorf("%q was edited", text)
		}
	}
}

func TestSavedPosMapsShiftedLines(t *testing.T) {
	d := openDraft(t, "plugins = [\n  'a',\n  'x',\n]\n[config.x]\n")
	encodeDraft(t, d, d.Remove("plugins", "x"))
	for line, expected := range map[int]int{2: 2, 4: 5} {
		if got := d.SavedPos(diag.Pos{File: d.File, Line: line}).Line; got != expected {
			t.Errorf("line %d of the draft is line %d of the file, expected %d", line, got, expected)
		}
	}
}

// FuzzDraft checks that an edit changes one entry, and no other value or comment.
func FuzzDraft(f *testing.F) {
	for _, layout := range layouts {
		f.Add(layout[0], "a")
		f.Add(layout[1], "\"\n\\ # ]")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(all ...string) string { return all[random.IntN(len(all))] }
	randomSeparator := func() string { return pick("", "", " ", "\t", "\n", "\r\n  ", " # ], '\n", "\n\n# b\n ") }
	for range 300 { // Lists with whitespace and comments wherever TOML allows them.
		parts := []string{"plugins = [", randomSeparator()}
		for left := random.IntN(4); left > 0; left-- {
			parts = append(parts, pick(`"a"`, "'b'", `"""c"""`, "{ use = 'a' }", "['a']"), randomSeparator())
			if left > 1 || random.IntN(2) == 0 {
				parts = append(parts, ",", randomSeparator())
			}
		}
		f.Add(strings.Join(parts, "")+"]"+pick("", "\n", " # end\n[config]\n"), pick("a", "b", "c", "x"))
	}
	f.Fuzz(func(t *testing.T, text, entry string) {
		decode := func(text string) (others map[string]any, plugins []any, ok bool) {
			if err := toml.Unmarshal([]byte(text), &others); err != nil || strings.Contains(text, "nan") {
				return nil, nil, false
			}
			plugins, _ = others["plugins"].([]any)
			delete(others, "plugins")
			return others, plugins, true
		}
		others, expected, ok := decode(text)
		d := openDraft(t, text)
		if !ok || !utf8.ValidString(entry) || d.Append("plugins", entry) != nil {
			t.Skip()
		}
		check := func(edited string) {
			gotOthers, got, ok := decode(edited)
			if !ok || !reflect.DeepEqual(gotOthers, others) || !slices.EqualFunc(got, expected, reflect.DeepEqual) {
				t.Fatalf("%q became %q", text, edited)
			}
			if !strings.Contains(entry, "#") && !strings.ContainsAny(text, `\{`) && strings.Count(edited, "#") != strings.Count(text, "#") {
				t.Fatalf("%q lost a comment: %q", text, edited)
			}
		}
		expected = append(expected, entry)
		check(encodeDraft(t, d, nil))

		first := slices.IndexFunc(expected, func(v any) bool {
			table, _ := v.(map[string]any)
			return v == entry || table["use"] == entry
		})
		expected = slices.Delete(expected, first, first+1)
		check(encodeDraft(t, d, d.Remove("plugins", entry)))
	})
}

func TestRemovePluginReferencesCommentsOutValues(t *testing.T) {
	references := manifest.PluginReferences{
		Plugin: "x", Hooks: []string{"Score"},
		Settings: []string{"x.deny", "model", "shared.mine"}, OtherSettings: []string{"verbose", "shared.theirs", "xy.deny"},
	}
	for _, c := range [][2]string{
		{"locked = ['x', 'verbose', 'model', 'x.deny', 'shared', 'xy']", "locked = ['verbose', 'shared', 'xy']"},
		{"[order]\nOnError = [\n  'x', # why\n  '...',\n]\nScore = ['a']\nx.Rank = []\n", "[order]\nOnError = [\n  # why\n  '...',\n]\n# Score = ['a']\n# x.Rank = []\n"},
		{"order.OnError = ['...', \"x\"]\n", "order.OnError = ['...']\n"},
		{"[config]\nmodel = '''\n[a]\n''' # why\nverbose = 1\n'x.deny' = []", "[config]\n# model = '''\n# [a]\n# ''' # why\nverbose = 1\n# 'x.deny' = []"},
		{"[config . \"x\"]\n# Mine.\n\n  deny = [\n'a']\n[config.xy]\ndeny = []\n", "# [config . \"x\"]\n# Mine.\n\n#   deny = [\n# 'a']\n[config.xy]\ndeny = []\n"},
		{"[[config.x.deny]]\na = 1\n[config.shared]\nmine = {a = 1}\ntheirs = 2\n", "# [[config.x.deny]]\n# a = 1\n[config.shared]\n# mine = {a = 1}\ntheirs = 2\n"},
		{"config = { x = { deny = ['}'] }, verbose = 1 }\n", "config = { verbose = 1 }\n# config.x = { deny = ['}'] }\n"},
		{"config = { shared = { theirs = 2, mine = 1 }, model = 'a' } # why\n", "config = { shared = { theirs = 2 } } # why\n# config.shared.mine = 1\n# config.model = 'a'\n"},
		{"[config]\nshared = { mine = 1 }\n", "[config]\nshared = { }\n# config.shared.mine = 1\n"},
		{"order = { OnError = ['x', '...'], Score = ['a'] }\nfinal = ['x']\n", "order = { OnError = ['...'] }\n# order.Score = ['a']\nfinal = []\n"},
		{"description = 'x'\nconfig = { verbose = 1 }\n[build]\ntags = ['x']\n", "description = 'x'\nconfig = { verbose = 1 }\n[build]\ntags = ['x']\n"},
	} {
		for encodingName, encode := range encoders {
			d := openDraft(t, encode(c[0]))
			notes := d.RemovePluginReferences(references)
			if got := encodeDraft(t, d, nil); got != encode(c[1]) || (notes != nil) != d.Changed() {
				t.Errorf("%s: %q became %q, with the notes %q", encodingName, c[0], got, notes)
			}
		}
	}
}
