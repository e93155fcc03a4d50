package schema

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/bubgen/bubgen/internal/rawjson"
)

// GetUnit returns the unit of a time or a duration that format represents as a number, and 0 for other formats.
func GetUnit(form Form, format string) time.Duration {
	if form == FormTime {
		return map[string]time.Duration{"unix": time.Second, "unixmilli": time.Millisecond, "unixmicro": time.Microsecond, "unixnano": 1}[format]
	}
	return map[string]time.Duration{"sec": time.Second, "milli": time.Millisecond, "micro": time.Microsecond, "nano": 1}[format]
}

// GetLayout returns the time layout that format denotes: the name of a constant of package time, or a layout. It
// returns "" for an unknown name.
func GetLayout(format string) string {
	if strings.ContainsFunc(format, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) || format != "" && unicode.IsDigit(rune(format[0])) {
		return format
	}
	return map[string]string{
		"": time.RFC3339, "RFC3339": time.RFC3339, "RFC3339Nano": time.RFC3339,
		"DateOnly": time.DateOnly, "TimeOnly": time.TimeOnly, "DateTime": time.DateTime, "Kitchen": time.Kitchen,
		"ANSIC": time.ANSIC, "UnixDate": time.UnixDate, "RubyDate": time.RubyDate,
		"RFC822": time.RFC822, "RFC822Z": time.RFC822Z, "RFC850": time.RFC850, "RFC1123": time.RFC1123, "RFC1123Z": time.RFC1123Z,
		"Stamp": time.Stamp, "StampMilli": time.StampMilli, "StampMicro": time.StampMicro, "StampNano": time.StampNano,
	}[format]
}

// GetByteDecoder returns the function that decodes a byte slice in format, or nil if format is unknown.
func GetByteDecoder(format string) func(string) ([]byte, error) {
	switch format {
	case "", "base64":
		return base64.StdEncoding.DecodeString
	case "base64url":
		return base64.URLEncoding.DecodeString
	case "base32":
		return base32.StdEncoding.DecodeString
	case "base32hex":
		return base32.HexEncoding.DecodeString
	case "base16", "hex":
		return hex.DecodeString
	}
	return nil
}

// decodeScalar stores text in target, whose type has form. It applies the format and string options of tag, and
// leaves every other case to encoding/json.
func decodeScalar(target reflect.Value, form Form, text []byte, tag JSONTag) error {
	content, isString := rawjson.DecodeString(text)
	if !isString {
		content = string(text)
	}
	switch {
	case form == FormBasic && isString && target.Kind() == reflect.String:
		target.SetString(content)
		return nil
	case (form == FormTime || form == FormDuration) && GetUnit(form, tag.Format) != 0:
		return decodeUnitCount(target, form, content, GetUnit(form, tag.Format))
	case form == FormTime && isString:
		layout := GetLayout(tag.Format)
		if layout == time.RFC3339 {
			content = strings.ToUpper(content) // RFC 3339 allows a lowercase t and z.
		}
		parsed, err := time.Parse(layout, content)
		if err != nil {
			return fmt.Errorf("expected a time such as %s", FormatExampleTime(layout))
		}
		target.Set(reflect.ValueOf(parsed))
		return nil
	case form == FormDuration && isString:
		duration, err := time.ParseDuration(content)
		target.SetInt(int64(duration))
		return err
	case form == FormBytes && isString && GetByteDecoder(tag.Format) != nil:
		data, err := GetByteDecoder(tag.Format)(content)
		target.SetBytes(data)
		return err
	case form == FormBasic && tag.IsStringified && target.Kind() != reflect.Interface:
		text = []byte(content)
	}
	return json.Unmarshal(text, target.Addr().Interface())
}

// FormatExampleTime returns a time in layout, for descriptions and errors.
func FormatExampleTime(layout string) string {
	return time.Date(2030, time.January, 31, 15, 4, 5, 0, time.UTC).Format(layout)
}

// decodeUnitCount stores count units in target, which is a duration, or a time since the Unix epoch.
func decodeUnitCount(target reflect.Value, form Form, count string, unit time.Duration) error {
	number := ParseNumber(count)
	if number == nil {
		return errors.New("expected a number")
	}
	number.Mul(number, big.NewRat(int64(unit), 1))
	nanoseconds := new(big.Int).Quo(number.Num(), number.Denom())
	seconds, remainder := new(big.Int).QuoRem(nanoseconds, big.NewInt(1e9), new(big.Int))
	switch {
	case form == FormDuration && nanoseconds.IsInt64():
		target.SetInt(nanoseconds.Int64())
	case form == FormTime && seconds.BitLen() < 63:
		target.Set(reflect.ValueOf(time.Unix(seconds.Int64(), remainder.Int64()).UTC()))
	default:
		return errors.New("the number is out of range")
	}
	return nil
}
