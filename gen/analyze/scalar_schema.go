package analyze

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/types"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/schema"
)

// buildBasicSchema returns the schema of a string, bool, integer or float type, and nil for any other t.
func (r *reader) buildBasicSchema(t types.Type) *schema.Schema {
	basic, ok := t.Underlying().(*types.Basic)
	if !ok || getBasicReflectType(basic) == nil {
		return nil
	}
	s := new(schema.Schema)
	switch info := basic.Info(); {
	case info&types.IsString != 0:
		s.Type = schema.String
	case info&types.IsBoolean != 0:
		s.Type = schema.Boolean
	case info&types.IsFloat != 0:
		s.Type = schema.Number
	default:
		s.Type = schema.Integer
		// The 64-bit limits are omitted, because they would lengthen almost every tool's schema.
		minimum, maximum := getIntegerRange(basic)
		if minimum > math.MinInt64 {
			s.Minimum = json.Number(strconv.FormatInt(minimum, 10))
		}
		if maximum < math.MaxInt64 {
			s.Maximum = json.Number(strconv.FormatUint(maximum, 10))
		}
	}
	r.applyEnumConstants(s, t)
	return s
}

// getIntegerRange returns the limits of the integer type t on a 64-bit target.
func getIntegerRange(t *types.Basic) (minimum int64, maximum uint64) {
	bitCount := 8 * types.SizesFor("gc", "amd64").Sizeof(t)
	if t.Info()&types.IsUnsigned != 0 {
		return 0, math.MaxUint64 >> (64 - bitCount)
	}
	return -1 << (bitCount - 1), math.MaxInt64 >> (64 - bitCount)
}

// stringifySchema returns the schema of strings that hold the JSON of a value of s, the schema of the basic type t.
func stringifySchema(s *schema.Schema, t types.Type) *schema.Schema {
	quoted := &schema.Schema{Type: schema.String, Description: s.Description}
	switch {
	case s.Type == schema.String:
		return s
	case s.Type == schema.Boolean:
		quoted.Enum = []json.RawMessage{[]byte(`"true"`), []byte(`"false"`)}
	case s.Type == schema.Number:
		quoted.Pattern = `^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`
	case s.Enum != nil:
		for _, value := range s.Enum {
			quoted.Enum = append(quoted.Enum, []byte(`"`+string(value)+`"`))
		}
	default:
		minimum, maximum := getIntegerRange(t.Underlying().(*types.Basic))
		alternatives := "0|" + buildRangePattern(maximum)
		if minimum < 0 {
			alternatives += "|-(" + buildRangePattern(maximum+1) + ")"
		}
		quoted.Pattern = "^(" + alternatives + ")$"
	}
	return quoted
}

// buildRangePattern returns a regular expression for the integers from 1 to maximum. As in
// [reader.buildBasicSchema], a 64-bit limit is omitted.
func buildRangePattern(maximum uint64) string {
	if maximum >= math.MaxInt64 {
		return "[1-9][0-9]*"
	}
	digits := strconv.FormatUint(maximum, 10)
	alternatives := []string{digits, fmt.Sprintf("[1-9][0-9]{0,%d}", len(digits)-2)}
	for i, digit := range digits {
		lowest := '0'
		if i == 0 {
			lowest = '1'
		}
		if digit > lowest {
			alternatives = append(alternatives, fmt.Sprintf("%s[%c-%c][0-9]{%d}", digits[:i], lowest, digit-1, len(digits)-i-1))
		}
	}
	return strings.Join(alternatives, "|")
}

// buildFormattedSchema returns the schema of a time, a duration or a byte slice in format, the option of a json
// tag. It returns nil for an unsupported format.
func buildFormattedSchema(form schema.Form, format string) *schema.Schema {
	s := &schema.Schema{Type: schema.String}
	unit := map[time.Duration]string{time.Second: "seconds", time.Millisecond: "milliseconds", time.Microsecond: "microseconds", 1: "nanoseconds"}[schema.GetUnit(form, format)]
	switch layout := schema.GetLayout(format); {
	case form == schema.FormBytes && schema.GetByteDecoder(format) == nil:
		return nil
	case form == schema.FormBytes && cmp.Or(format, "base64") == "base64":
		s.Format = "byte"
	case form == schema.FormBytes && (format == "hex" || format == "base16"):
		s.Pattern = "^([0-9a-fA-F]{2})*$"
	case form == schema.FormBytes:
		s.Description = "In " + format + "."
	case form == schema.FormDuration && unit != "":
		s.Type, s.Description = schema.Number, "In "+unit+"."
	case form == schema.FormDuration && cmp.Or(format, "units") == "units":
		s.Pattern, s.Description = schema.DurationPattern, "A duration such as 90s or 1h30m."
	case form == schema.FormTime && unit != "":
		s.Type, s.Description = schema.Number, "In "+unit+" since the Unix epoch."
	case form == schema.FormDuration || layout == "":
		return nil
	case layout == time.RFC3339:
		s.Format = "date-time"
	case layout == time.DateOnly:
		s.Format = "date"
	default:
		s.Description = "A time such as " + schema.FormatExampleTime(layout) + "."
	}
	return s
}
