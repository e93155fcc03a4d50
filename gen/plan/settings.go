package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/settings"
)

// VariableName returns the name of the setting's environment variable in namespace.
func (s *Setting) VariableName(namespace string) string {
	return settings.Field{Key: namespace + "." + cmp.Or(s.Var, s.Key)}.VariableName()
}

// listSections returns the sections that contain key: "a" and "a.b" for "a.b.c".
func listSections(key string) []string {
	var all []string
	for i, c := range key {
		if c == '.' {
			all = append(all, key[:i])
		}
	}
	return all
}

// collectSettings qualifies each setting's key, and reports conflicting keys and variables.
func (p *planner) collectSettings() {
	byVariable, byKey, bySection := map[string]*Setting{}, map[string]*Setting{}, map[string]*Setting{}
	for _, owner := range p.listOwners() {
		if owner.Config == nil {
			continue
		}
		for _, declared := range owner.Config.Settings {
			s := &Setting{Setting: declared, Plugin: owner, Key: declared.Name}
			if section := cmp.Or(owner.Config.Section, owner.Name); section != analyze.TopLevel {
				s.Key = section + "." + s.Name
			}
			if owner.Config.VarPrefix != "" {
				s.Var = owner.Config.VarPrefix + "." + s.Name
			}
			conflicting := cmp.Or(byKey[s.Key], bySection[s.Key])
			for _, section := range listSections(s.Key) {
				conflicting = cmp.Or(conflicting, byKey[section])
			}
			const fix = "rename the field, or move its section with //bub:section"
			switch sameVariable := byVariable[s.VariableName("")]; {
			case conflicting != nil:
				p.problems.Errorf(diag.SettingConflict, s.Pos, "the setting %s conflicts with %s's %s", s.Key, conflicting.Plugin.Name, conflicting.Key).Notef(conflicting.Pos, "declared here").Fix = fix
			case sameVariable != nil:
				p.problems.Errorf(diag.SettingConflict, s.Pos, "%s and %s map to the same environment variable", s.Key, sameVariable.Key).Notef(sameVariable.Pos, "declared here").Fix = fix
			case s.VariableName("") == "_HOME":
				p.problems.Errorf(diag.SettingConflict, s.Pos, "the variable of %s is reserved for the agent's home directory", s.Key).Fix = fix
			default:
				byVariable[s.VariableName("")], byKey[s.Key], p.Settings = s, s, append(p.Settings, s)
				for _, section := range listSections(s.Key) {
					bySection[section] = s
				}
			}
		}
	}
}

// A settingIndex maps keys to settings, and sections to the settings that they contain.
type settingIndex struct {
	keys     map[string]*Setting
	sections map[string][]*Setting
}

func (p *planner) indexSettings() settingIndex {
	index := settingIndex{map[string]*Setting{}, map[string][]*Setting{}}
	for _, s := range p.Settings {
		index.keys[s.Key] = s
		for _, section := range listSections(s.Key) {
			index.sections[section] = append(index.sections[section], s)
		}
	}
	return index
}

// bakeConfig validates the manifest's [config] table, and stores each value in its Setting.
func (p *planner) bakeConfig() { p.bakeTable(p.indexSettings(), "", p.Manifest.Config) }

func (p *planner) bakeTable(index settingIndex, prefix string, table *manifest.Value) {
	for _, name := range table.Keys() {
		key, value := prefix+name, table.Table()[name]
		switch {
		case index.keys[key] != nil:
			p.bakeValue(index.keys[key], value)
		case index.sections[key] != nil && value.Table() != nil:
			p.bakeTable(index, key+".", value)
		case index.sections[key] != nil:
			p.problems.Errorf(diag.InvalidSettingValue, value.Key, "%s is a section, not a setting", key).
				Fixf("write [config.%s], and its settings below, such as %s", key, strings.TrimPrefix(index.sections[key][0].Key, key+"."))
		default:
			p.reportUnknownSetting(index, manifest.StringValue{Text: key, Pos: value.Key, Depth: value.Depth})
		}
	}
}

func (p *planner) bakeValue(s *Setting, value *manifest.Value) {
	// TOML treats "a.b" and a.b as different keys, but both name the same setting.
	if other := s.bakedFrom; other != nil && other.Depth <= value.Depth {
		if other.Depth == value.Depth {
			p.problems.Errorf(diag.DuplicateSetting, value.Key, "%s is set twice", s.Key).Notef(other.Key, "the other is here").Fixf("keep one of the two")
		}
		return
	}
	s.bakedFrom = value
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if enc.Encode(value.ToPlain()) != nil {
		p.problems.Errorf(diag.InvalidSettingValue, value.Pos, "%s cannot be inf or nan", s.Key).Fixf("write a number")
		return
	}
	s.Baked = strings.TrimSpace(text.String())
	for _, e := range analyze.FlattenSettingErrors(s.Field().SetJSON(s.Baked)) {
		at := value.Find(e.Path)
		problem := p.problems.Errorf(diag.InvalidSettingValue, at.Pos, "%s: %s", strings.Join(append([]string{s.Key}, e.Path...), "."), e.Problem)
		problem.Fix = cmp.Or(e.Fix, "the setting is of type "+analyze.FormatType(s.Type, ""))
		if strings.HasPrefix(e.Problem, "unknown key") {
			problem.Pos = at.Key
		}
	}
}

// reportUnknownSetting reports a reference that is neither a setting nor a section.
func (p *planner) reportUnknownSetting(index settingIndex, reference manifest.StringValue) {
	parent, name := "", reference.Text
	if all := listSections(reference.Text); all != nil {
		parent = all[len(all)-1]
		name = reference.Text[len(parent)+1:]
	}
	known := slices.Concat(slices.Sorted(maps.Keys(index.keys)), slices.Sorted(maps.Keys(index.sections)))
	var siblings, inOtherSections []string
	for _, key := range known {
		if rest, ok := strings.CutPrefix("."+key, strings.TrimSuffix("."+parent, ".")+"."); ok && !strings.Contains(rest, ".") {
			siblings = append(siblings, rest)
		} else if strings.HasSuffix("."+key, "."+name) {
			inOtherSections = append(inOtherSections, key)
		}
	}
	_, hasClosest := suggest.FindClosestMatch(name, siblings)
	if p.incomplete && !p.hasErrorFreeSection(index, parent) { // An unknown section may belong to a plugin that failed to load.
		return
	}
	if p.refersToExcludedPlugin(reference, hasClosest) {
		p.Advice.Warnf(diag.DroppedSetting, reference.Pos, "%s has no effect in %s, whose without list excludes the plugin that has it", reference.Text, p.Manifest.Name.Text).
			Fixf("if that is intended, nothing needs to change; otherwise remove the plugin from without")
		return
	}
	problem := p.problems.Errorf(diag.UnknownSetting, reference.Pos, "unknown setting %s", reference.Text)
	owner := slices.IndexFunc(p.Settings, func(s *Setting) bool { return s.Plugin.Name == reference.Text })
	switch {
	case hasClosest:
		if problem.SuggestMember(parent, name, siblings); inOtherSections != nil {
			problem.Edit = nil // The key may be spelled correctly, and be in the wrong table.
		}
	case slices.Contains(manifest.TopLevelKeys(), name):
		problem.Fix = manifest.MisplacedKeyFix
	case inOtherSections != nil:
		problem.Fixf("did you mean %s? In TOML, a key belongs to the [header] above it", inOtherSections[0])
	case owner >= 0:
		problem.Fixf("the settings of %s have other names, such as %s", reference.Text, p.Settings[owner].Key)
	case slices.Contains(p.listPluginNames(), reference.Text):
		problem.Fixf("the plugin %s has no Config; remove this", reference.Text)
	case slices.Contains(manifest.Builtins(), reference.Text):
		problem.Fixf("add %q to plugins", reference.Text)
	case parent != "" && siblings != nil:
		problem.Fixf("%s has: %s", parent, strings.Join(siblings, ", "))
	default:
		problem.Suggest(reference.Text, known, "bubgen explain lists the settings of this agent's plugins")
	}
}

func (p *planner) hasErrorFreeSection(index settingIndex, section string) bool {
	return index.sections[section] != nil && !index.sections[section][0].Plugin.Problems.HasErrors()
}

// applyLocks sets Locked on each setting that the manifest's locked list or a lockedwith tag covers.
func (p *planner) applyLocks() {
	index := p.indexSettings()
	for _, reference := range p.Manifest.Locked {
		covered := index.sections[reference.Text]
		if covered == nil { // A plugin's name covers its settings in any section.
			covered = slices.DeleteFunc(slices.Clone(p.Settings), func(s *Setting) bool { return s.Plugin.Name != reference.Text })
		}
		switch s := index.keys[reference.Text]; {
		case s != nil && s.Secret && s.Baked == "":
			p.problems.Errorf(diag.InvalidLock, reference.Pos, "%s is a secret that only a user can set, so locking it would leave it without a value", reference.Text).Fixf("remove it from locked")
		case s != nil:
			s.Locked = true
		case len(covered) == 0:
			p.reportUnknownSetting(index, reference)
		default:
			for _, s := range covered {
				s.Locked = s.Locked || !s.Secret
			}
		}
	}
	for _, s := range p.Settings {
		section := strings.TrimSuffix(s.Key, s.Name)
		switch lockSource := cmp.Or(index.keys[section+s.LockedWith], index.keys[s.LockedWith]); {
		case lockSource != nil:
			s.Locked = s.Locked || lockSource.Locked && !s.Secret
		case s.LockedWith != "" && !p.incomplete:
			p.Advice.Warnf(diag.InvalidLock, s.Pos, "%s is locked with %s, which is not a setting of this agent", s.Key, s.LockedWith).
				Suggest(s.LockedWith, slices.Sorted(maps.Keys(index.keys)), "name a setting in the lockedwith tag")
		}
	}
}
