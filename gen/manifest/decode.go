package manifest

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/module"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/suggest"
)

// Regular expressions for names, versions and build tags.
const (
	NamePattern    = `^[A-Za-z][A-Za-z0-9_-]{0,63}$`
	VersionPattern = `^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$`
	TagPattern     = `^[A-Za-z0-9_.]+$`
)

var nameRegexp, versionRegexp, tagRegexp, majorVersionRegexp = compileLazily(NamePattern), compileLazily(VersionPattern), compileLazily(TagPattern), compileLazily(`^v\d+$`)

// compileLazily defers compiling pattern until its first use, because that takes longer than reading a manifest.
func compileLazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// A decoder decodes one file of an extends chain into a Manifest.
type decoder struct {
	Manifest
	extends  *StringValue
	problems *diag.List
	// module contains the file, or is nil for a file of the project.
	module *BaseModule
}

// keyDecoders maps each valid key of a table to the function that decodes its value.
type keyDecoders map[string]func(key string, v *Value)

func (d *decoder) decodeDocument(root *Value) {
	d.decodeTable("the manifest", root, keyDecoders{
		"name":        func(k string, v *Value) { d.Name = d.decodeName(k, v) },
		"namespace":   func(k string, v *Value) { d.Namespace = d.decodeName(k, v).Text },
		"version":     func(k string, v *Value) { d.Version = d.decodeVersion(k, v) },
		"description": func(k string, v *Value) { w, _ := d.decodeString(k, v); d.Description = w.Text },
		"extends": func(k string, v *Value) {
			if w, ok := d.decodeString(k, v); ok {
				d.extends = &w
			} else {
				d.Incomplete = true
			}
		},
		"without": func(k string, v *Value) {
			for _, w := range d.decodeStrings(k, v) {
				d.Without = append(d.Without, Exclusion{StringValue: w})
			}
		},
		"plugins":      d.decodePlugins,
		"skills":       d.decodeSkills,
		"locked":       func(k string, v *Value) { d.Locked = d.decodeStrings(k, v) },
		"release":      d.decodeRelease,
		"order":        d.decodeOrder,
		"tools":        d.decodeTools,
		"final":        func(k string, v *Value) { d.Final = d.decodeStrings(k, v) },
		"instructions": d.decodeInstructions,
		"config": func(k string, v *Value) {
			if d.requireTable(k, v) {
				d.Config = v
			}
		},
		"build": func(_ string, v *Value) {
			d.decodeTable("[build]", v, keyDecoders{"sdk": d.decodeSDK, "tags": d.decodeTags, "targets": d.decodeTargets})
		},
	})
}

// TopLevelKeys returns the keys that must precede a manifest's first table header.
func TopLevelKeys() []string {
	return []string{"name", "version", "description", "namespace", "extends", "without", "plugins", "skills", "instructions", "locked", "final"}
}

// MisplacedKeyFix is the fix hint for one of the [TopLevelKeys] that follows a table header.
const MisplacedKeyFix = "move it above the first [table]: in TOML, a key belongs to the header above it"

func (d *decoder) decodeTable(tableName string, v *Value, known keyDecoders) {
	if !d.requireTable(tableName, v) {
		return
	}
	names := slices.Sorted(maps.Keys(known))
	for _, key := range v.Keys() {
		member := v.Table()[key]
		if read := known[key]; read != nil {
			read(key, member)
			continue
		}
		problem := d.problems.Errorf(diag.UnknownKey, member.Key, "%s has no key %s", tableName, key).SuggestOneOf(key, names)
		if closest, _ := suggest.FindClosestMatch(key, names); closest == "plugins" || closest == "extends" {
			d.Incomplete = true
		}
		if slices.Contains(TopLevelKeys(), key) && strings.HasPrefix(tableName, "[") {
			problem.Fix, problem.Edit = MisplacedKeyFix, nil
		}
	}
}

func (d *decoder) requireTable(key string, v *Value) bool {
	if v.Table() == nil {
		d.problems.Errorf(diag.InvalidValueType, v.Pos, "%s must be a table, not %s", key, v.describeType()).
			Fixf("write [%s] on a line of its own, and its keys below", strings.Trim(key, "[]"))
	}
	return v.Table() != nil
}

func (d *decoder) decodeString(key string, v *Value) (StringValue, bool) {
	text, ok := v.Data.(string)
	if !ok {
		d.problems.Errorf(diag.InvalidValueType, v.Pos, "%s must be a string, not %s", key, v.describeType()).Fixf("write one value, in quotes")
	}
	return StringValue{text, v.SourceLocation}, ok
}

func (d *decoder) decodeList(key string, v *Value) []*Value {
	items, ok := v.Data.([]*Value)
	if !ok {
		example := "first"
		if text, ok := v.Data.(string); ok {
			example = text
		}
		d.problems.Errorf(diag.InvalidValueType, v.Pos, "%s must be a list, not %s", key, v.describeType()).Fixf("write %s = [%q]", key, example)
	}
	return items
}

func (d *decoder) decodeStrings(key string, v *Value) []StringValue {
	var words []StringValue
	for _, item := range d.decodeList(key, v) {
		if w, ok := d.decodeString("each entry of "+key, item); ok && w.Text == "" {
			d.problems.Errorf(diag.EmptyEntry, w.Pos, "%s has an empty entry", key).Fixf("remove it")
		} else if ok {
			words = append(words, w)
		}
	}
	return words
}

// CheckName returns a fix hint if text is not a valid agent name, and "" otherwise.
func CheckName(text string) string {
	switch {
	case !nameRegexp().MatchString(text):
		return "use up to 64 letters, digits, - and _, starting with a letter"
	case text == "vendor", text == "testdata", majorVersionRegexp().MatchString(text), module.CheckFilePath(text) != nil:
		return "choose another name: Go or Windows reserves this directory name"
	}
	return ""
}

func (d *decoder) decodeName(key string, v *Value) StringValue {
	w, ok := d.decodeString(key, v)
	if fix := CheckName(w.Text); ok && fix != "" {
		d.problems.Errorf(diag.InvalidName, w.Pos, "%s cannot be %q", key, w.Text).Fix = fix
		w.Text = ""
	}
	return w
}

func (d *decoder) decodeVersion(key string, v *Value) string {
	w, ok := d.decodeString(key, v)
	if ok && !versionRegexp().MatchString(w.Text) {
		d.problems.Errorf(diag.InvalidVersion, w.Pos, "version cannot be %q: it is used in file names and HTTP headers", w.Text).
			Fixf(`use letters, digits and . _ + -, as in "1.4.0"`)
	}
	return w.Text
}

func (d *decoder) decodeOrder(key string, v *Value) {
	if !d.requireTable(key, v) {
		return
	}
	add := func(hook string, list *Value) {
		if other, isDuplicate := d.Order[hook]; isDuplicate {
			d.problems.Errorf(diag.InvalidOrder, list.Key, "%s has two lists", hook).Notef(other.Pos, "the other is here").Fixf("keep one of the two")
		}
		d.Order[hook] = Order{SourceLocation: SourceLocation{list.Key, list.Depth}, Plugins: d.decodeStrings(hook, list)}
	}
	for _, name := range v.Keys() {
		switch member := v.Table()[name]; {
		case slices.Contains(TopLevelKeys(), name) && member.Table() == nil:
			d.problems.Errorf(diag.MisplacedKey, member.Key, "%s is not a hook", name).Fix = MisplacedKeyFix
		case len(member.Table()) == 0:
			add(name, member)
		default: // TOML parses an unquoted owner.Hook as a nested table.
			for _, hook := range member.Keys() {
				add(name+"."+hook, member.Table()[hook])
			}
		}
	}
}

func (d *decoder) decodeTags(key string, v *Value) {
	for _, w := range d.decodeStrings(key, v) {
		if !tagRegexp().MatchString(w.Text) {
			d.problems.Errorf(diag.InvalidBuildTag, w.Pos, "%q is not a build tag", w.Text).Fixf("write one tag per entry, using letters, digits, _ and .")
			continue
		}
		d.Tags = append(d.Tags, w.Text)
	}
}

func (d *decoder) decodeTargets(key string, v *Value) {
	for _, w := range d.decodeStrings(key, v) {
		target, ok := ParseTarget(w.Text)
		if !ok {
			d.problems.Errorf(diag.UnknownTarget, w.Pos, "%q is not a target", w.Text).
				Suggest(w.Text, KnownTargets(), `write OS/ARCH as Go does, such as "linux/amd64" or "darwin/arm64"`)
			continue
		}
		if !slices.Contains(d.Targets, target) {
			d.Targets = append(d.Targets, target)
		}
	}
}

func (d *decoder) decodePlugins(key string, v *Value) {
	if _, isList := v.Data.([]*Value); !isList {
		d.Incomplete = true
	}
	for _, item := range d.decodeList(key, v) {
		p := Plugin{Origin: item.Depth}
		ok := true
		if item.Table() == nil {
			p.Use, ok = d.decodeString("each entry of plugins", item)
		} else {
			d.decodeTable("a plugin's entry", item, keyDecoders{
				"use": func(k string, v *Value) { p.Use, ok = d.decodeString(k, v) },
				"as":  func(k string, v *Value) { p.As = d.decodeName(k, v).Text },
			})
			if item.Table()["use"] == nil {
				d.problems.Errorf(diag.InvalidPluginEntry, item.Pos, "this plugin entry has no use key").Fixf(`write { use = "./plugins/guard", as = "guard2" }`)
				ok = false
			}
		}
		if !ok || !d.resolvePluginEntry(&p) {
			d.Incomplete = true
			continue
		}
		if i := slices.IndexFunc(d.Plugins, p.isSamePackage); i >= 0 {
			d.problems.Errorf(diag.DuplicatePlugin, p.Use.Pos, "%s is listed twice", p.Use.Text).Notef(d.Plugins[i].Use.Pos, "first listed here").Fixf("keep one of the two")
			continue
		}
		d.Plugins = append(d.Plugins, p)
	}
}

func (p Plugin) isSamePackage(q Plugin) bool { return p.Package == q.Package && p.Dir == q.Dir }

// resolvePluginEntry sets p.Dir or p.Package from p.Use, and reports whether the entry is valid.
func (d *decoder) resolvePluginEntry(p *Plugin) bool {
	use := p.Use.Text
	first, _, _ := strings.Cut(use, "/")
	switch path, version, pinned := strings.Cut(use, "@"); {
	case IsPath(use) && d.module == nil:
		p.Dir = d.resolvePath(use)
	case IsPath(use):
		if dir := d.resolvePath(use); d.checkWithinModule(p.Use, dir) {
			p.Package = d.module.getImportPath(dir)
		}
	case slices.Contains(Builtins(), use):
		p.Package = BuiltinPackage(use)
	case pinned:
		d.problems.Errorf(diag.InvalidPluginEntry, p.Use.Pos, "a plugin's version belongs in go.mod, not in the manifest").Fixf("remove this entry, and run: bubgen add %s@%s", path, version)
	case use != "" && files.IsDir(d.resolvePath(use)) && !strings.Contains(first, "."):
		d.problems.Errorf(diag.InvalidPluginEntry, p.Use.Pos, "%s is a directory, but is not written as a path", use).Fixf("write %q", "./"+use).SetEdit(p.Use.Pos, use, "./"+use)
	case first == use && !strings.Contains(use, "."):
		problem := d.problems.Errorf(diag.UnknownPlugin, p.Use.Pos, "there is no built-in plugin %q", use).SuggestOneOf(use, Builtins())
		if local := "./plugins/" + use; use != "" && files.IsDir(d.resolvePath(local)) {
			problem.Fixf("did you mean %q?", local).SetEdit(p.Use.Pos, use, local)
		}
	case module.CheckImportPath(use) != nil:
		d.problems.Errorf(diag.InvalidImportPath, p.Use.Pos, "%q is not a Go import path", use).Fixf(`write it as in an import, such as "example.com/bub-jira", or a directory as "./plugins/guard"`)
	default:
		p.Package = use
	}
	return p.Package != "" || p.Dir != ""
}

// IsPath reports whether entry is an absolute path or starts with a "." or ".." component.
func IsPath(entry string) bool {
	entry = strings.ReplaceAll(entry, `\`, "/")
	return entry == "." || entry == ".." || strings.HasPrefix(entry, "./") || strings.HasPrefix(entry, "../") || filepath.IsAbs(entry)
}

// resolvePath resolves text against the manifest's directory. Backslashes are separators too, so that a manifest
// has the same meaning on every system.
func (d *decoder) resolvePath(text string) string {
	text = filepath.FromSlash(strings.ReplaceAll(text, `\`, "/"))
	if filepath.IsAbs(text) {
		return filepath.Clean(text)
	}
	return filepath.Join(d.Dir(), text)
}
