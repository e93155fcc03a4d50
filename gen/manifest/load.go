package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/internal/filesystem"
	"github.com/bubgen/bubgen/internal/textfile"
)

// The limits of a manifest.
const (
	MaxSize    = 1 << 20 // bytes in one file
	MaxExtends = 32      // manifests in one chain
	MaxDepth   = 64      // nested brackets, and components of one dotted key
	MaxKeys    = 20_000  // keys, tables and lists in one file
)

// Load reads the manifest at file and those that it extends. On errors it still returns the valid parts, so that
// later stages can report their errors in the same run. It does not require a name; see [Manifest.RequireName].
func Load(file string) (*Manifest, diag.List) { return new(loader).loadRoot(file) }

func (l *loader) loadRoot(file string) (*Manifest, diag.List) {
	m := l.loadFile(file, StringValue{Pos: diag.FileStart(file)})
	m.Namespace, m.draft = cmp.Or(m.Namespace, m.Name.Text), l.draft
	return m, l.problems
}

// RequireName returns an error diagnostic if the manifest is readable and has no name key.
func (m *Manifest) RequireName() (problems diag.List) {
	if m.Name.Pos == (diag.Pos{}) && !m.unreadable {
		problems.Errorf(diag.MissingName, diag.FileStart(m.File), "the manifest has no name").Fixf(`add name = "my-agent" at the top: it names the binary, and is not inherited`)
	}
	return problems
}

type loader struct {
	// chain holds the files being loaded, each with its extends value.
	chain    []extendsLink
	problems diag.List
	// draft, if set, is read in place of its file.
	draft *Draft
	// findModule is nil if bases in other modules are left unresolved.
	findModule ModuleFinder
	// module contains the file being loaded, or is nil for a file of the project.
	module *BaseModule
}

type extendsLink struct {
	file string
	via  StringValue
}

func (l *loader) loadFile(file string, via StringValue) *Manifest {
	d := decoder{problems: &l.problems, module: l.module,
		File: file, Order: map[string]Order{}, Config: &Value{Data: map[string]*Value{}},
	}
	root, err := l.parseFile(file, via)
	if err != nil {
		l.problems.AddError(via.Pos, err)
		d.Incomplete, d.unreadable = true, true
		return &d.Manifest
	}
	d.decodeDocument(root)

	if d.extends == nil {
		for _, o := range d.Without {
			if !d.Incomplete { // Otherwise the cause may be an invalid extends key.
				l.problems.Errorf(diag.UnknownExclusion, o.Pos, "cannot exclude %s: this manifest has no extends key", o.Text).Fixf("remove this entry, or add extends")
			}
		}
		d.Without = nil
		return &d.Manifest
	}
	l.chain = append(l.chain, extendsLink{file, *d.extends})
	if base := l.loadBase(&d); base != nil {
		d.inheritFrom(base)
	} else {
		d.Incomplete = true
	}
	return &d.Manifest
}

func (l *loader) parseFile(file string, via StringValue) (*Value, error) {
	var problems diag.List
	if i := slices.IndexFunc(l.chain, func(seen extendsLink) bool { return filesystem.IsSameFile(seen.file, file) }); i >= 0 {
		cycle := problems.Errorf(diag.ExtendsCycle, l.chain[i].via.Pos, "this manifest extends itself").Fixf("remove one of these extends keys")
		for _, step := range l.chain[i:] {
			cycle.Notef(step.via.Pos, "extends %s", step.via.Text)
		}
		return nil, problems
	}
	if len(l.chain) >= MaxExtends {
		problems.Errorf(diag.ExtendsTooDeep, via.Pos, "more than %d manifests extend one another", MaxExtends).Fixf("merge some of them")
		return nil, problems
	}
	text, err := ReadText(file)
	if errors.Is(err, fs.ErrNotExist) {
		problems.Errorf(diag.UnknownBase, via.Pos, "there is no manifest or shipped distribution %q", via.Text).
			Suggest(via.Text, Distros(), "give a path from this manifest's directory, or one of: "+strings.Join(Distros(), ", "))
		return nil, problems
	}
	if err != nil {
		return nil, err
	}
	if l.draft != nil && file == l.draft.File {
		text = []byte(l.draft.text)
	}
	return parseTOML(file, bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), len(l.chain))
}

// ParseFile reads a TOML file that has the limits of a manifest. A syntax error is a [diag.List].
func ParseFile(file string) (*Value, error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, err
	}
	return parseTOML(file, bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), 0)
}

// ReadText returns the text of one manifest as UTF-8, without a byte-order mark.
func ReadText(file string) ([]byte, error) {
	f, err := openManifest(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(f), MaxSize+1))
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the manifest is larger than %d MiB; put long texts in a skill", MaxSize>>20)
	}
	return text, err
}

// resolveBasePath returns the file that the extends key names.
func (d *decoder) resolveBasePath() string {
	if slices.Contains(Distros(), d.extends.Text) {
		return GetShippedPath(d.extends.Text)
	}
	path := d.resolvePath(d.extends.Text)
	if files.IsDir(path) {
		return filepath.Join(path, FileName)
	}
	return path
}

// inheritFrom merges base into m: lists are concatenated, and tables are merged by key with m taking precedence.
func (m *Manifest) inheritFrom(base *Manifest) {
	m.Extends = append([]string{base.File}, base.Extends...)
	m.Incomplete = m.Incomplete || base.Incomplete
	m.BaseModules, m.UnresolvedBase = base.BaseModules, base.UnresolvedBase

	inherited := slices.DeleteFunc(base.Plugins, func(p Plugin) bool {
		i := slices.IndexFunc(m.Without, func(o Exclusion) bool { return o.Text == p.InferName() || o.Text == p.Use.Text })
		if i >= 0 {
			m.Without[i].Removed = append(m.Without[i].Removed, p)
			return true
		}
		// Listing an inherited plugin again moves it.
		if i = slices.IndexFunc(m.Plugins, p.isSamePackage); i >= 0 {
			m.Plugins[i].As, m.Plugins[i].Origin = cmp.Or(m.Plugins[i].As, p.As), p.Origin
		}
		return i >= 0
	})
	m.Plugins = slices.Concat(inherited, m.Plugins)
	m.Skills = slices.Concat(base.Skills, m.Skills)
	m.GitSkills = slices.Concat(base.GitSkills, m.GitSkills)
	m.Without = slices.Concat(base.Without, m.Without)
	m.Locked = slices.Concat(base.Locked, m.Locked)
	m.Tools.inheritFrom(base.Tools)
	m.Final = slices.Concat(base.Final, m.Final)
	m.Instructions = slices.Concat(base.Instructions, m.Instructions)
	m.Release.inheritFrom(base.Release)
	m.SDK = cmp.Or(m.SDK, base.SDK)
	m.Tags = slices.Concat(base.Tags, m.Tags)
	m.Targets = slices.Concat(base.Targets, slices.DeleteFunc(m.Targets, func(t Target) bool { return slices.Contains(base.Targets, t) }))

	for hook, order := range m.Order {
		if overridden, ok := base.Order[hook]; ok {
			order.Overridden = &overridden
		}
		base.Order[hook] = order
	}
	m.Order = base.Order
	m.Config = mergeValues(base.Config, m.Config)
}

func mergeValues(base, override *Value) *Value {
	if base == nil || base.Table() == nil || override.Table() == nil {
		return override
	}
	for key, member := range override.Table() {
		base.Table()[key] = mergeValues(base.Table()[key], member)
	}
	override.Data = base.Data
	return override
}
