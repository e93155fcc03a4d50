// Package analyze loads plugins with go/types and extracts what each one declares: hook implementations,
// hookspecs, a constructor, settings, tools and skills. It checks one package at a time; package plan checks their
// combination.
package analyze

import (
	"go/types"
	"reflect"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/schema"
)

// A Package is the analysis result for one Go package.
type Package struct {
	Path, Name, Doc string
	// Pos is the position of the package clause.
	Pos diag.Pos
	// Dir is the package's directory. Module, Version and GoMod are the path, version and go.mod file of its
	// module.
	Dir, Module, Version, GoMod string
	// Editable is false for a downloaded module and for the SDK.
	Editable bool

	// MissingReason is set if the package does not exist. HasCompileErrors is true if it, or a package that it
	// imports, does not compile. In both cases the fields from Instance to Skills are empty.
	MissingReason    string
	HasCompileErrors bool

	// Instance is nil for a package that has only functions.
	Instance *Instance
	Config   *Config
	// Hooks is the type that declares Specs.
	Hooks types.Type
	Specs []*Spec
	Impls []*Impl
	Tools []*Tool
	// Skills is the embed.FS variable called Skills, or nil.
	Skills *Skills

	Problems diag.List
	// Hints point at declarations that may have been intended as hooks. They are shown if the package contributes
	// nothing.
	Hints []diag.Note
}

// An Instance is the receiver of a plugin's methods.
type Instance struct {
	Type types.Type
	// New is nil for a zero Plugin.
	New *Constructor
	// IsCloser is true if Type implements io.Closer.
	IsCloser bool
	// EmbeddedProviders are the embedded fields that promote hooks, tools or Close.
	EmbeddedProviders []*EmbeddedProvider
}

// An EmbeddedProvider is an embedded field that promotes methods to an instance.
type EmbeddedProvider struct {
	Field *types.Var
	Pos   diag.Pos
	// Hooks and Tools are the names of the promoted methods. Hooks includes Close.
	Hooks, Tools []string
}

// A Constructor is a plugin's New function.
type Constructor struct {
	Pos          diag.Pos
	Params       []ConstructorParam
	ReturnsError bool
}

// A ConstructorParam is one parameter of a constructor.
type ConstructorParam struct {
	Kind DependencyKind
	Type types.Type
	Pos  diag.Pos
}

// DependencyKind identifies what the wiring passes for a constructor parameter.
type DependencyKind int

// The kinds of constructor parameter.
const (
	DependencyConfig DependencyKind = iota
	DependencyConfigPointer
	DependencyLogger
	DependencyHost
	// DependencyPlugin is the instance or the Hooks of some plugin.
	DependencyPlugin
)

// Table is the kind of a hookspec's dispatch table.
type Table string

// The table types of package hook.
const (
	First Table = "First"
	All   Table = "All"
	Each  Table = "Each"
)

// A Spec is a hookspec: one field of a Hooks struct.
type Spec struct {
	Name, Doc string
	Pos       diag.Pos
	// Owner is the import path of the declaring package.
	Owner string
	Table Table
	// Type is the instantiated table type, and Args and Result are its type arguments. Result is nil for Each.
	Type, Args, Result types.Type
	// Fields are the fields of Args.
	Fields []*types.Var

	// Reversed, Default and Tools are options of the field's tag, which bub.Hooks documents.
	Reversed, Default, Tools bool
	// Join is the hookspec whose table dispatches to this hookspec's implementations. To and From name the owner's
	// functions that convert a result to Join's result type, and back.
	Join     *Spec
	To, From string
}

// A Func is a plugin's function or method.
type Func struct {
	Name   string
	Pos    diag.Pos
	Method bool
	// HasResult is true if the function returns a value other than an error, and ReturnsError if it returns an
	// error.
	HasResult, ReturnsError bool
}

// An Impl implements a hookspec.
type Impl struct {
	Func
	Spec   *Spec
	Params []Param
	// Wraps is true if the function takes the table of the remaining implementations.
	Wraps bool
	// Order is the argument of //bub:order: "first", "last" or "".
	Order string
	// Provides holds the arguments of //bub:provides: the names of model providers or of channels.
	Provides []string
	// Final is true if later implementations are unreachable.
	Final bool
}

// A Param describes the argument that one parameter of an implementation or tool receives.
type Param struct {
	Kind ParamKind
	// Field names the field of Args, for ParamField.
	Field string
}

// ParamKind identifies the argument that a parameter receives.
type ParamKind int

// The kinds of parameter of implementations and tools.
const (
	ParamContext ParamKind = iota
	ParamArgs
	ParamArgsPointer
	ParamField
	ParamNext
	ParamState
)

// A Tool is a function marked //bub:tool or //bub:command.
type Tool struct {
	Func
	// ToolName is the name in the directive, which is at NamePos.
	ToolName, Description         string
	NamePos                       diag.Pos
	Command, Privileged, Fallback bool
	ReadOnly                      bool
	Params                        []Param
	// Args is nil for a tool without arguments, and Result for one without a result.
	Args, Result types.Type
	ArgsPos      diag.Pos
	Schema       *schema.Schema
	// Condition is nil for a tool that is always present.
	Condition *Condition
	// Review is the tool's //bub:review function, of which only Func, Params and Args are used, or nil.
	Review *Tool
}

// Config is a plugin's Config type.
type Config struct {
	Pos diag.Pos
	// Section is the argument of //bub:section: "." for the top level, or "" for the plugin's name.
	Section string
	// VarPrefix, if set, replaces the section in the names of environment variables.
	VarPrefix   string
	Settings    []*Setting
	HasValidate bool
	// ValidatedSections holds the selector of each nested struct that has a Validate method, innermost first.
	ValidatedSections [][]string
}

// A Setting is one field of a Config, or of a struct within it.
type Setting struct {
	// Name is the dotted name without the section.
	Name string
	Pos  diag.Pos
	// Selector is the path of field names from Config to the field.
	Selector []string
	Type     types.Type
	// DecodeType is a type that package settings decodes in the same way as Type. RecursiveTypes is as in
	// settings.Field.
	DecodeType                reflect.Type
	RecursiveTypes            map[reflect.Type]reflect.Type
	Schema                    *schema.Schema
	Default, Help, LockedWith string
	// Secret is true if the type is or contains a settings.Secret. Lone is the option of the same name in the
	// setting tag.
	Secret, Lone bool
}

// Skills is a plugin's embedded skill directory.
type Skills struct {
	Pos diag.Pos
	// Patterns are the variable's go:embed patterns, and Files are the absolute paths that they match.
	Patterns, Files []string
}
