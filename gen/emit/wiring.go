package emit

import (
	"go/types"
	"path"

	"github.com/dave/jennifer/jen"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// A wiringGenerator generates the wire function, which configures, constructs and connects the plugins.
type wiringGenerator struct {
	*plan.Plan
	*fileScope
	body *jen.Group
	// The expressions that refer to each plugin's Config, instance and Hooks.
	configs, instances, hooks map[*plan.Plugin]string
	// fields belong to the generated struct p, which holds the configs and instances. With local variables,
	// compile time would be quadratic in their number.
	fields []jen.Code
}

func generateWiringFile(p *plan.Plan) (string, error) {
	f := jen.NewFile("main")
	w := &wiringGenerator{
		Plan: p, fileScope: newFileScope(f),
		configs:   map[*plan.Plugin]string{p.Kernel: "config"},
		instances: map[*plan.Plugin]string{},
		hooks:     map[*plan.Plugin]string{p.Kernel: "hooks"},
	}
	for _, importPath := range []string{"context", analyze.ContractPath, analyze.HookPath, analyze.KernelPath, analyze.SettingsPath} {
		w.reserveImport(importPath, path.Base(importPath))
	}
	for _, plugin := range p.Plugins {
		w.reserveImport(plugin.Path, plugin.Package.Name)
		// A plugin that provides only skills needs a blank import, so that go.mod keeps its version. jennifer
		// replaces it if the code refers to the package.
		f.Anon(plugin.Path)
	}

	f.Comment("distribution returns the brand, plugins, settings and skills that the manifest declares.")
	f.Func().Id("distribution").Params().Qual(analyze.KernelPath, "Distribution").Block(jen.Return(w.buildDistribution()))
	f.Line()
	if w.allocateVariables(); w.fields != nil {
		f.Comment("wired holds the plugins' settings and instances.")
		f.Type().Id("wired").Struct(w.fields...)
		f.Line()
	}
	f.Comment("wire reads the settings, constructs the plugins, and assigns each hook its dispatch function.")
	f.Func().Id("wire").Params(jen.Id("w").Op("*").Qual(analyze.KernelPath, "Wiring")).Params(jen.Err().Error()).BlockFunc(func(body *jen.Group) {
		if w.body = body; w.fields != nil {
			body.Id("p").Op(":=").New(jen.Id("wired"))
		}
		w.writeSettings()
		w.writeConstructors()
		w.writeTables()
		body.Line().Return(jen.Nil())
	})
	return renderFile(f)
}

// buildType returns an expression for t that is valid in the main package.
func (w *wiringGenerator) buildType(t types.Type) *jen.Statement {
	return w.buildQualifiedType(analyze.ResolveInaccessibleAlias(t, w.MainPath))
}

func (w *wiringGenerator) buildDistribution() jen.Code {
	m := w.Manifest
	var plugins, locked, baked []jen.Code
	for _, plugin := range w.Plugins {
		plugins = append(plugins, jen.Values(buildField("Name", jen.Lit(plugin.Name)), buildField("Package", jen.Lit(plugin.Path))))
	}
	for _, s := range w.Settings {
		if s.Locked {
			locked = append(locked, jen.Lit(s.Key))
		}
		if s.Baked != "" {
			baked = append(baked, jen.Lit(s.Key).Op(":").Add(buildStringLiteral(s.Baked)))
		}
	}
	buildListField := func(key string, literalType *jen.Statement, items []jen.Code) jen.Code {
		if items == nil {
			return nil
		}
		return buildField(key, literalType.Add(buildMultilineList("{", "}", items...)))
	}
	return jen.Qual(analyze.KernelPath, "Distribution").Add(buildMultilineList("{", "}",
		buildField("Brand", jen.Qual(analyze.ContractPath, "Brand").Add(buildMultilineList("{", "}",
			buildOptionalField("Name", m.Name.Text), buildOptionalField("Version", m.Version), buildOptionalField("Description", m.Description), buildOptionalField("Namespace", m.Namespace),
		))),
		buildListField("Plugins", jen.Index().Qual(analyze.KernelPath, "Plugin"), plugins),
		buildListField("Hooks", jen.Index().Qual(analyze.KernelPath, "Hook"), w.describeHooks()),
		buildListField("Baked", jen.Map(jen.String()).String(), baked),
		buildListField("Locked", jen.Index().String(), locked),
		buildPolicyField(m.Tools.ToPolicy()),
		buildOptionalField("Instructions", m.JoinInstructions()),
		buildField("Skills", jen.Id("builtinSkills")),
		buildField("Wire", jen.Id("wire")),
	))
}

// buildOptionalField returns a string field of a composite literal, or nil if value is empty.
func buildOptionalField(key, value string) jen.Code {
	if value == "" {
		return nil
	}
	return buildField(key, buildStringLiteral(value))
}

// buildFlagField returns a bool field of a composite literal, or nil if value is false.
func buildFlagField(key string, value bool) jen.Code {
	if !value {
		return nil
	}
	return buildField(key, jen.True())
}

func buildWiringCall(method string, args ...jen.Code) *jen.Statement {
	return jen.Id("w").Dot(method).Call(args...)
}

// buildSettingAddress returns a pointer to the field of plugin's Config at selector.
func (w *wiringGenerator) buildSettingAddress(plugin *plan.Plugin, selector []string) *jen.Statement {
	address := jen.Op("&").Id(w.configs[plugin])
	for _, name := range selector {
		address.Dot(name)
	}
	return address
}

func (w *wiringGenerator) writeSettings() {
	fields := map[*plan.Plugin][]jen.Code{}
	for _, s := range w.Settings {
		value := w.buildSettingAddress(s.Plugin, s.Selector)
		fields[s.Plugin] = append(fields[s.Plugin], jen.Qual(analyze.SettingsPath, "Field").Values(
			buildOptionalField("Key", s.Key), buildOptionalField("Var", s.Var), buildField("Value", value), buildFlagField("Lone", s.Lone), buildOptionalField("Default", s.Default), buildOptionalField("Help", s.Help),
			buildOptionalField("Schema", s.EncodeConstraints()),
		))
	}
	writeConfigure := func(plugin *plan.Plugin) {
		if fields[plugin] != nil {
			w.body.Id("w").Dot("Configure").Add(buildMultilineList("(", ")", fields[plugin]...))
		}
		for _, selector := range plugin.Config.ValidatedSections {
			w.body.Add(buildWiringCall("Validate", jen.Lit(plugin.Name), jen.Qual(analyze.SettingsPath, "NewSectionValidator").Call(w.buildSettingAddress(plugin, selector))))
		}
		if plugin.Config.HasValidate {
			w.body.Add(buildWiringCall("Validate", jen.Lit(plugin.Name), jen.Id(w.configs[plugin]).Dot("Validate")))
		}
	}
	w.body.Id("config").Op(":=").Add(buildWiringCall("Config"))
	writeConfigure(w.Kernel)
	for _, plugin := range w.Plugins {
		if plugin.Config != nil {
			writeConfigure(plugin)
		}
	}
}

func (w *wiringGenerator) writeConstructors() {
	w.body.Line().Id("hooks").Op(":=").Add(buildWiringCall("Hooks"))
	for _, plugin := range w.Plugins {
		if w.hooks[plugin] != "" {
			w.body.Id(w.hooks[plugin]).Op(":=").New(jen.Qual(plugin.Path, "Hooks"))
		}
	}
	for _, plugin := range w.Startup {
		w.writeConstructor(plugin)
	}
}

func (w *wiringGenerator) writeConstructor(plugin *plan.Plugin) {
	instance, name := plugin.Instance, w.instances[plugin]
	if instance == nil {
		return
	}
	returnError := jen.Return(buildWiringCall("Failed", jen.Lit(plugin.Name), jen.Err()))
	switch call := jen.Qual(plugin.Path, "New").Call(w.buildConstructorArgs(plugin)...); {
	case instance.New == nil: // p already holds the zero Plugin.
	case name == "" && instance.New.ReturnsError:
		w.body.If(jen.List(jen.Id("_"), jen.Err()).Op(":=").Add(call), jen.Err().Op("!=").Nil()).Block(returnError)
	case name == "":
		w.body.Id("_").Op("=").Add(call)
	case isField(name) && instance.New.ReturnsError:
		w.body.If(jen.List(jen.Id(name), jen.Err()).Op("=").Add(call), jen.Err().Op("!=").Nil()).Block(returnError)
	case isField(name):
		w.body.Id(name).Op("=").Add(call)
	case instance.New.ReturnsError:
		w.body.List(jen.Id(name), jen.Err()).Op(":=").Add(call)
		w.body.If(jen.Err().Op("!=").Nil()).Block(returnError)
	default:
		w.body.Id(name).Op(":=").Add(call)
	}
	if instance.IsCloser {
		closer := jen.Id(name)
		if analyze.Deref(instance.Type) == instance.Type && !types.IsInterface(instance.Type) {
			closer = jen.Op("&").Id(name)
		}
		w.body.Add(buildWiringCall("CloseAtExit", jen.Lit(plugin.Name), closer))
	}
}

func (w *wiringGenerator) buildConstructorArgs(plugin *plan.Plugin) []jen.Code {
	var args []jen.Code
	for _, input := range plugin.Inputs {
		switch {
		case input.Kind == analyze.DependencyConfig:
			args = append(args, jen.Id(w.configs[plugin]))
		case input.Kind == analyze.DependencyConfigPointer:
			args = append(args, jen.Op("&").Id(w.configs[plugin]))
		case input.Kind == analyze.DependencyLogger:
			args = append(args, buildWiringCall("Logger", jen.Lit(plugin.Name)))
		case input.Kind == analyze.DependencyHost:
			args = append(args, buildWiringCall("Host"))
		case input.IsHooks:
			args = append(args, jen.Id(w.hooks[input.From]))
		default:
			args = append(args, jen.Op(input.Op).Id(w.instances[input.From]))
		}
	}
	return args
}
