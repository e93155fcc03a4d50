package settings

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A scalarFormat describes and parses the text form of one scalar type.
type scalarFormat struct {
	expected, fix string
	// parse sets target from text. It returns errWrongFormat, or an error that is more specific than expected.
	parse func(target reflect.Value, text string) error
}

var errWrongFormat = errors.New("wrong format")

func (d *decoder) decodeScalar(target reflect.Value, value any) {
	_, isText := value.(string)
	_, isNumber := value.(json.Number)
	_, isBool := value.(bool)

	var f scalarFormat
	hasExactType := isText // whether value has the type that a manifest requires for target
	switch t := target.Type(); {
	case isTextUnmarshaler(t):
		f = scalarFormat{"a string", "put it in quotes", setUnmarshaledText}
	case isDuration(t):
		f = scalarFormat{"a duration", `write it with a unit, such as "30s" or "1h30m"`, setDuration}
	case t.Kind() == reflect.String:
		f = scalarFormat{"a string", "put it in quotes", setString}
	case t.Kind() == reflect.Bool:
		f, hasExactType = scalarFormat{"true or false", "write one of the two, without quotes", setBool}, isBool
	case target.CanInt(), target.CanUint():
		f, hasExactType = scalarFormat{"an integer", "write digits only, such as 20", setInteger}, isNumber
	case target.CanFloat():
		f, hasExactType = scalarFormat{"a number", "write digits only, such as 1.5", setFloat}, isNumber
	default:
		d.addError(fmt.Sprintf("unsupported setting type %s", t), "use a string, bool, number, duration, list, map or struct")
		return
	}

	err := errWrongFormat
	if hasExactType || !d.isManifest && (isText || isNumber || isBool) {
		err = f.parse(target, fmt.Sprint(value))
	}
	if errors.Is(err, errWrongFormat) {
		d.addTypeError(value, f.expected, f.fix)
	} else {
		d.addMethodError(err)
	}
}

func setUnmarshaledText(target reflect.Value, text string) error {
	if isSecret(target.Type()) {
		text = strings.TrimSpace(text) // A pasted key often has a trailing newline.
	}
	return target.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
}

func setString(target reflect.Value, text string) error {
	target.SetString(text)
	return nil
}

func setDuration(target reflect.Value, text string) error {
	duration, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil {
		return errWrongFormat
	}
	target.SetInt(int64(duration))
	return nil
}

func setBool(target reflect.Value, text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "on", "1":
		target.SetBool(true)
	case "false", "f", "no", "n", "off", "0":
		target.SetBool(false)
	default:
		return errWrongFormat
	}
	return nil
}

func setInteger(target reflect.Value, text string) error {
	text = strings.TrimSuffix(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), ".0")
	bits := target.Type().Bits()
	signed, err := strconv.ParseInt(text, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return errWrongFormat
	case target.CanInt() && err != nil:
		minimum := int64(-1) << (bits - 1)
		return fmt.Errorf("the number must be from %d to %d", minimum, ^minimum)
	case target.CanInt():
		target.SetInt(signed)
		return nil
	}
	unsigned, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		return fmt.Errorf("the number must be from 0 to %d", uint64(math.MaxUint64)>>(64-bits))
	}
	target.SetUint(unsigned)
	return nil
}

func setFloat(target reflect.Value, text string) error {
	f, ok := parseFloat(text)
	if !ok || target.OverflowFloat(f) {
		return errWrongFormat
	}
	target.SetFloat(f)
	return nil
}

func parseFloat(text string) (float64, bool) {
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return f, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}
