package schema

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bubgen/bubgen/internal/rawjson"
)

// Decode validates arguments against s, applies coercions and defaults, and stores the result in the value that
// target points to. It then calls the Validate method of each value that it has set, innermost first. Empty
// arguments are treated as an empty object, and a null property as an absent one.
func (s *Schema) Decode(arguments json.RawMessage, target any) error {
	if !s.isNormalized(arguments) {
		var err error
		if arguments, _, err = s.normalizeArguments(arguments); err != nil {
			return err
		}
	}
	return decoder{cmp.Or(s.models, new(sync.Map))}.decodeValue(reflect.ValueOf(target).Elem(), "", bytes.TrimSpace(arguments), JSONTag{})
}

// DecodeField stores the JSON text in the value that target points to, as [Schema.Decode] would for the property
// name with the json tag tag. It does not validate text against a schema.
func DecodeField(name string, text json.RawMessage, tag JSONTag, target any) error {
	return decoder{new(sync.Map)}.decodeValue(reflect.ValueOf(target).Elem(), name, text, tag)
}

// Marshal encodes value as encoding/json does, except that HTML is not escaped and that a time.Duration is a string
// such as "1m30s".
func Marshal(value any) ([]byte, error) {
	durations := jsonv2.MarshalToFunc(func(enc *jsontext.Encoder, d time.Duration) error { return enc.WriteToken(jsontext.String(d.String())) })
	return jsonv2.Marshal(value, json.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsonv2.WithMarshalers(durations))
}

// A decoder stores valid JSON in Go values. models maps each reflect.Type to its *typeModel.
type decoder struct{ models *sync.Map }

type typeModel struct {
	form Form
	// properties, flattened and fallback are the fields of a struct, by role.
	properties, flattened []*Argument
	fallback              *Argument
}

func (d decoder) getModel(t reflect.Type) *typeModel {
	if cached, ok := d.models.Load(t); ok {
		return cached.(*typeModel)
	}
	model := &typeModel{form: Classify(reflectType{t}, "")}
	if model.form == FormStruct {
		for _, a := range ListArguments(reflectType{t}) {
			switch a.Role {
			case RoleProperty:
				model.properties = append(model.properties, a)
			case RoleFlattened:
				model.flattened = append(model.flattened, a)
			case RoleFallback:
				model.fallback = a
			}
		}
	}
	d.models.Store(t, model)
	return model
}

// decodeValue stores text in target, and validates it. path names the value in errors.
func (d decoder) decodeValue(target reflect.Value, path string, text []byte, tag JSONTag) error {
	model := d.getModel(target.Type())
	form := model.form
	if tag.Format != "" {
		form = Classify(reflectType{target.Type()}, tag.Format)
	}
	var err error
	switch {
	case form == FormPointer && text[0] != 'n':
		target.Set(reflect.New(target.Type().Elem()))
		return d.decodeValue(target.Elem(), path, text, tag)
	case form == FormStruct && text[0] == '{':
		err = d.decodeStruct(target, model, path, text)
	case form == FormMap && text[0] == '{':
		err = d.decodeMap(target, path, text)
	case form == FormList && text[0] == '[':
		err = d.decodeList(target, path, text)
	default:
		err = wrapError(path, decodeScalar(target, form, text, tag))
	}
	if err != nil {
		return err
	}
	return wrapError(path, CallValidate(target))
}

func wrapError(path string, err error) error {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field == "" {
		return fmt.Errorf("%s cannot be the %s", formatSubject(path), e.Value)
	}
	if err != nil && path != "" {
		return fmt.Errorf("%s: %w", formatSubject(path), err)
	}
	return err
}

func (d decoder) decodeStruct(target reflect.Value, model *typeModel, path string, text []byte) (err error) {
	var otherMembers []string
	rawjson.ForEachMember(text, func(name, value []byte) {
		i := slices.IndexFunc(model.properties, func(a *Argument) bool { return a.Key == string(name) })
		if i < 0 && model.fallback == nil { // A hand-written schema may rely on the matching of encoding/json.
			i = slices.IndexFunc(model.properties, func(a *Argument) bool { return strings.EqualFold(a.Key, string(name)) })
		}
		if i >= 0 && err == nil {
			a := model.properties[i]
			err = d.decodeValue(allocateField(target, a.Index), joinPath(path, a.Key), value, a.JSON)
		} else if model.fallback != nil {
			otherMembers = append(otherMembers, string(quoteString(string(name)))+":"+string(value))
		}
	})
	if err == nil && otherMembers != nil {
		err = d.decodeValue(allocateField(target, model.fallback.Index), path, []byte("{"+strings.Join(otherMembers, ",")+"}"), JSONTag{})
	}
	for _, a := range slices.Backward(model.flattened) {
		isPromoted := a.IsEmbedded && implements[Validator](a.Owner.(reflectType).t) // The owner's method is called instead.
		if field, nilPointerErr := target.FieldByIndexErr(a.Index); err == nil && nilPointerErr == nil && !isPromoted && reflect.Indirect(field).IsValid() {
			err = wrapError(path, CallValidate(reflect.Indirect(field)))
		}
	}
	return err
}

// allocateField returns the nested field of target at index, and allocates each nil pointer that leads to it.
func allocateField(target reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if target.Kind() == reflect.Pointer && target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		target = reflect.Indirect(target).Field(i)
	}
	return target
}

func (d decoder) decodeMap(target reflect.Value, path string, text []byte) (err error) {
	t := target.Type()
	target.Set(reflect.MakeMap(t))
	decodeEntry := func(name string, value []byte) error {
		key, item, entryPath := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem(), joinPath(path, name)
		if err := d.decodeKey(key, entryPath, name); err != nil {
			return err
		}
		if target.MapIndex(key).IsValid() {
			return fmt.Errorf("%s is given twice", formatSubject(entryPath))
		}
		err := d.decodeValue(item, entryPath, value, JSONTag{})
		target.SetMapIndex(key, item)
		return err
	}
	rawjson.ForEachMember(text, func(name, value []byte) {
		if err == nil {
			err = decodeEntry(string(name), value)
		}
	})
	return err
}

func (d decoder) decodeKey(key reflect.Value, path, name string) error {
	if unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](key.Addr()); ok {
		if err := unmarshaler.UnmarshalText([]byte(name)); err != nil {
			return wrapError(path, err)
		}
		return wrapError(path, CallValidate(key))
	}
	return d.decodeValue(key, path, quoteString(name), JSONTag{IsStringified: true})
}

func (d decoder) decodeList(target reflect.Value, path string, text []byte) error {
	var items [][]byte
	rawjson.ForEachElement(text, func(item []byte) { items = append(items, item) })
	if target.Kind() == reflect.Slice {
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	} else if len(items) != target.Len() {
		return fmt.Errorf("%s must have %d items, not %d", formatSubject(path), target.Len(), len(items))
	}
	for i, item := range items {
		if err := d.decodeValue(target.Index(i), fmt.Sprintf("%s[%d]", path, i), item, JSONTag{}); err != nil {
			return err
		}
	}
	return nil
}

func quoteString(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return quoted
}
