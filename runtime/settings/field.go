// Package settings resolves the values of plugins' Config fields from a flag, an environment variable, .env,
// config.yml, the manifest or the default, in that order of priority.
package settings

import (
	"cmp"
	"reflect"

	"github.com/bubgen/bubgen/internal/schema"
)

// A Field binds one setting to the Go field that receives it.
type Field struct {
	// Key is the setting's full name, such as "guard.max_calls".
	Key string
	// Var is the environment variable's name without the brand's prefix, if it differs from the name derived from
	// Key.
	Var string
	// Value points to the Go field.
	Value any
	// Default is the value used if no source sets one, in environment variable syntax.
	Default string
	// Help is the field's doc comment.
	Help string
	// Lone lets a map accept a single value, which is stored under the key "".
	Lone bool
	// Schema, if not empty, is a JSON Schema with the constraints on the value.
	Schema string
	// RecursiveTypes is for the generator, which builds the type of Value with package reflect and so cannot make
	// it recursive. It maps a placeholder, a struct with one field of type any, to the type that it stands for.
	RecursiveTypes map[reflect.Type]reflect.Type
}

// VariableName returns the name of the setting's variable, without the brand's prefix.
func (f Field) VariableName() string { return toVariableName(cmp.Or(f.Var, f.Key)) }

// SetText sets the field from text in the syntax of a variable or default tag: a list comma-separated or as JSON,
// a map or struct as JSON, a duration as "1m30s". On failure it returns one joined [*Error] per problem and leaves
// the field unchanged.
func (f Field) SetText(text string) error {
	var d decoder
	f.setValue(&d, f.parseText(text))
	return d.joinErrors()
}

// SetJSON sets the field from a manifest value encoded as JSON. Types must match, except that a list of strings
// may contain integers and a list may be one comma-separated string. It rejects a [Secret] and [Credentials].
// Errors are as for [Field.SetText].
func (f Field) SetJSON(text string) error {
	d := &decoder{isManifest: true}
	if value, ok := parseJSON(text); ok {
		f.setValue(d, value)
	} else {
		d.addError("value is not valid JSON", "")
	}
	return d.joinErrors()
}

// parseText returns text as input for a decoder. For a field of type any, which has no type to guide parsing, text
// that is valid JSON is parsed.
func (f Field) parseText(text string) any {
	if f.getTarget().Kind() == reflect.Interface {
		if value, ok := parseJSON(text); ok {
			return value
		}
	}
	return text
}

// setValue decodes value with d, and assigns it to the field unless d records an error.
func (f Field) setValue(d *decoder, value any) {
	target := f.getTarget()
	decoded := reflect.New(target.Type()).Elem()
	d.redactValues = containsSecret(target.Type())
	d.rootSchema, _ = schema.Parse([]byte(f.Schema)) // The generator writes valid JSON.
	d.recursiveTypes = f.RecursiveTypes
	d.decodeValue(decoded, value, f.Lone, d.rootSchema)
	if d.isManifest && len(d.errs) == 0 {
		var found secretSet
		if found.collectSecrets(decoded); found.values != nil {
			d.addError("value contains a password or key, which anyone with the binary could read", "set it at run time, in a variable or in config.yml")
		}
	}
	if len(d.errs) == 0 {
		target.Set(decoded)
	}
}

func (f Field) getTarget() reflect.Value { return reflect.ValueOf(f.Value).Elem() }

// Defaults applies the default tags of the struct that ptr points to, and of
// the structs within it. Errors are as for [Field.SetText].
func Defaults(ptr any) error {
	var d decoder
	if v := reflect.ValueOf(ptr); v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Struct {
		d.applyDefaults(v.Elem())
	} else {
		d.addError("Defaults requires a pointer to a struct", "")
	}
	return d.joinErrors()
}
