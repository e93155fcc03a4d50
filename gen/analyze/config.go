package analyze

import (
	"cmp"
	"encoding/json"
	"errors"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
	"github.com/bubgen/bubgen/runtime/settings"
)

// TopLevel is the section name for settings that have no prefix.
const TopLevel = "."

func (r *reader) readConfig() {
	obj, ok := r.pkg.Types.Scope().Lookup("Config").(*types.TypeName)
	if !ok || r.isIgnored(r.findDecl(obj)) {
		return
	}
	d := r.findDecl(obj)
	config := &Config{Pos: d.pos}
	r.result.Config = config
	for _, dir := range r.consumeDirectives(d, "section") {
		r.readSection(dir)
	}
	fields, ok := r.inspectUnderlying(obj.Type()).(*types.Struct)
	if !ok || isGeneric(obj.Type()) {
		r.reportError(diag.InvalidConfig, d.pos, "Config must be a struct without type parameters").Fixf("give each setting a field")
		return
	}
	(&configReader{reader: r}).readSettings(fields, "", nil, "")
	if fn := lookupMethod(obj.Type(), "Validate"); fn != nil && !r.isIgnored(r.findDecl(fn)) {
		if config.HasValidate = isErrorOnlyFunc(fn); !config.HasValidate {
			r.reportLikelyError(diag.UnwiredDeclaration, r.getObjectPos(fn), "Validate would never run").Fixf("should it? Then declare it as Validate() error. %s", ignoreFix)
		}
	}
}

func (r *reader) readSection(dir directive) {
	config := r.result.Config
	args := append(slices.Clip(dir.args), "", "")
	prefix, hasPrefix := strings.CutPrefix(args[1], "var=")
	if config.Section != "" || args[0] != TopLevel && !isSettingName(args[0]) || args[1] != "" && (!hasPrefix || !isSettingName(prefix)) || args[2] != "" {
		r.reportError(diag.InvalidDirective, dir.pos, "invalid or repeated //bub:section directive").Fixf("write //bub:section NAME once, with . for the top level, and var=PREFIX if its variables differ")
		return
	}
	config.Section, config.VarPrefix = args[0], prefix
}

func isSettingName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	})
}

type configReader struct {
	*reader
	fieldCount int
}

// A member is a struct field that package settings decodes.
type member struct {
	*types.Var
	name     string
	tag      reflect.StructTag
	selector []string
}

// listMembers returns the fields that package settings decodes, with embedded structs flattened. selector is the
// path from Config to the struct.
func (c *configReader) listMembers(fields *types.Struct, selector []string) []member {
	var all []member
	for i := range fields.NumFields() {
		field, tag := fields.Field(i), reflect.StructTag(fields.Tag(i))
		name, _, _ := strings.Cut(tag.Get("setting"), ",")
		path := selector
		if field.Exported() { // The fields of an unexported embedded struct are selected as promoted fields.
			path = append(slices.Clip(selector), field.Name())
		}
		if c.fieldCount++; name == "-" || c.fieldCount > schema.MaxFields {
			continue
		}
		c.checkTag(field, string(tag), append(listConstraintTags(), "default", "setting", "lockedwith")...)
		switch inner := c.getSectionFields(field.Type()); {
		case name == "" && field.Embedded() && inner != nil:
			all = append(all, c.listMembers(inner, path)...)
		case field.Exported():
			c.checkJSONName(field, tag)
			all = append(all, member{field, cmp.Or(name, settings.Name(field.Name())), tag, path})
		case field.Embedded() && c.getSectionFields(Deref(field.Type())) != nil && name == "":
			c.reportLikelyError(diag.NilEmbeddedField, c.getObjectPos(field), "%s would stay nil, and its fields are not settings", field.Name()).Fixf(`embed it without the *, or tag it setting:"-"`)
		case tag.Get("default") != "" || name != "":
			c.reportError(diag.UnexportedField, c.getObjectPos(field), "%s is not exported, so it is not a setting", field.Name()).Fixf("export it: start its name with an uppercase letter")
		}
	}
	return all
}

// checkJSONName reports a field whose json tag suggests another name than that of its setting.
func (c *configReader) checkJSONName(field *types.Var, tag reflect.StructTag) {
	jsonName, settingName := schema.ParseJSONTag(tag).Name, settings.Name(field.Name())
	if jsonName != "" && jsonName != "-" && jsonName != settingName && tag.Get("setting") == "" && c.isInPluginModule(field) && !c.isIgnored(c.findDecl(field)) {
		c.result.Problems.Warnf(diag.UnenforcedTag, c.getObjectPos(field), "a json tag does not name a setting: %s is %s, not %s", field.Name(), settingName, jsonName).
			Fixf("add setting:%q to rename it, or setting:%q to keep its name", jsonName, settingName)
	}
}

// getSectionFields returns the fields of t if it is a struct of nested settings, and nil otherwise.
func (c *configReader) getSectionFields(t types.Type) *types.Struct {
	if fields, ok := c.inspectUnderlying(t).(*types.Struct); ok && !isTextUnmarshaler(t) && !isJSONSetting(t) {
		return fields
	}
	return nil
}

func (c *configReader) readSettings(fields *types.Struct, prefix string, selector []string, lockedWith string) {
	for _, m := range c.listMembers(fields, selector) {
		d := c.findDecl(m.Var)
		_, option, _ := strings.Cut(m.tag.Get("setting"), ",")
		s := &Setting{
			Name: prefix + m.name, Pos: d.pos, Selector: m.selector, Type: m.Type(), Help: d.getDescription(m.Name()),
			Default: m.tag.Get("default"), LockedWith: cmp.Or(m.tag.Get("lockedwith"), lockedWith), Lone: option == "lone",
		}
		_, isMap := m.Type().Underlying().(*types.Map)
		switch inner := c.getSectionFields(m.Type()); {
		case !isSettingName(m.name):
			c.reportError(diag.InvalidConfig, s.Pos, "a setting cannot be called %q", m.name).Fixf("use letters, digits, _ and -")
		case option != "" && (!s.Lone || !isMap):
			c.reportError(diag.InvalidConfig, s.Pos, "the setting tag of %s cannot have the option %q", m.Name(), option).Fixf("the only option is lone, for a map")
		case !c.isSelectable(s.Selector, m.Var):
			c.reportError(diag.InvalidConfig, s.Pos, "another field of Config shadows %s", m.Name()).Fixf("export the embedded type, or rename one of the fields")
		case inner != nil && s.Default != "":
			c.reportError(diag.InvalidDefault, s.Pos, "%s is a group of settings, and has no default of its own", m.Name()).Fixf("put default tags on its fields")
		case inner != nil:
			c.applyConstraintTags(&schema.Schema{Type: schema.Object}, m.Var, m.tag)
			if c.readSettings(inner, s.Name+".", s.Selector, s.LockedWith); c.checkValidateMethod(m.Type()) {
				c.result.Config.ValidatedSections = append(c.result.Config.ValidatedSections, s.Selector)
			}
		default:
			c.readSetting(s, m)
		}
	}
	if c.fieldCount > schema.MaxFields && prefix == "" {
		c.reportError(diag.TooManyFields, c.result.Config.Pos, "Config has more than %d fields", schema.MaxFields).Fixf("use maps or lists for settings that repeat")
	}
}

// isSelectable reports whether selector, applied to Config, selects field.
func (c *configReader) isSelectable(selector []string, field *types.Var) bool {
	obj := c.pkg.Types.Scope().Lookup("Config")
	for _, name := range selector {
		if obj, _, _ = types.LookupFieldOrMethod(obj.Type(), true, nil, name); obj == nil {
			return false
		}
	}
	return obj == field
}

func (c *configReader) readSetting(s *Setting, m member) {
	b := settingBuilder{configReader: c, recursiveTypes: map[reflect.Type]reflect.Type{}}
	s.DecodeType, s.Schema = b.buildType(m.Type())
	s.Schema, s.RecursiveTypes = b.definitions.newRoot(s.Schema), b.recursiveTypes
	if err := b.err; err != nil {
		c.reportError(diag.InvalidConfig, s.Pos, "%s cannot be a setting: %v", m.Name(), err).
			Fixf(`use strings, numbers, bools, time.Duration, bub.Secret, and lists, maps and structs of these; or tag it setting:"-"`)
		return
	}
	c.applyConstraintTags(s.Schema, m.Var, m.tag)
	if s.Secret = b.hasSecret; s.Lone {
		s.Schema.Format = LoneFormat
	}
	if s.Default != "" && s.Secret {
		c.reportError(diag.InvalidDefault, s.Pos, "a secret cannot have a default, since anyone with the binary could read it").Fixf("remove the default tag of %s", m.Name())
	} else if s.Default != "" {
		for _, e := range FlattenSettingErrors(s.Field().SetText(s.Default)) {
			c.reportError(diag.InvalidDefault, s.Pos, "invalid default for %s: %s", m.Name(), e.Problem).Fix = cmp.Or(e.Fix, "write it as you would in an environment variable")
		}
	}
	c.result.Config.Settings = append(c.result.Config.Settings, s)
}

// Field returns a new zero field of the setting's type, for validating values.
func (s *Setting) Field() settings.Field {
	return settings.Field{Value: reflect.New(s.DecodeType).Interface(), Lone: s.Lone, Schema: s.EncodeConstraints(), RecursiveTypes: s.RecursiveTypes}
}

// EncodeConstraints returns Schema as JSON, or "" if it only repeats what the decoder knows from the Go type.
func (s *Setting) EncodeConstraints() string {
	if !hasConstraints(s.Schema) {
		return ""
	}
	text, _ := json.Marshal(s.Schema) // The builder creates only valid JSON values.
	return string(text)
}

// FlattenSettingErrors returns each [settings.Error] in err, which may be joined.
func FlattenSettingErrors(err error) []*settings.Error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*settings.Error
		for _, err := range joined.Unwrap() {
			all = append(all, FlattenSettingErrors(err)...)
		}
		return all
	}
	if e, ok := errors.AsType[*settings.Error](err); ok {
		return []*settings.Error{e}
	}
	return nil
}
