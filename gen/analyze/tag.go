package analyze

import (
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/internal/suggest"
)

// checkTag reports the parts of field's tag that would be silently ignored: malformed syntax, another library's
// key, and a key that is a likely typo of one in known.
func (r *reader) checkTag(field *types.Var, tag string, known ...string) {
	if tag == "" || !r.isInPluginModule(field) || r.isIgnored(r.findDecl(field)) {
		return
	}
	keys, unparsed := parseTagKeys(tag)
	if unparsed != "" {
		r.reportLikelyError(diag.MalformedTag, r.getObjectPos(field), "the tag of %s is malformed at %s", field.Name(), unparsed).
			Fixf(`write key:"value", with spaces only between pairs, and each backslash doubled`)
	}
	for _, key := range keys {
		if fix := getUnenforcedTagFix(key); fix != "" {
			r.result.Problems.Warnf(diag.UnenforcedTag, r.getObjectPos(field), "bubgen does not enforce the %s tag of %s", key, field.Name()).Fixf("%s. If other code reads the tag, mark the field //bub:ignore", fix)
		} else if closest, ok := suggest.FindClosestMatch(key, known); ok && !slices.Contains(keys, closest) && key != "bson" {
			d := r.reportLikelyError(diag.UnknownTag, r.getObjectPos(field), "unknown tag key %s", key).Fixf("did you mean %s? %s", closest, ignoreFix)
			r.setTagEdit(d, field, "", key, `:"`, known)
		}
	}
}

// getUnenforcedTagFix returns what to write in place of another library's tag key, or "" for any other key.
func getUnenforcedTagFix(key string) string {
	switch key {
	case "validate", "valid", "binding", "jsonschema", "jsonschema_extras", "min", "max", "len", "regex", "regexp", "oneof", "choices", "const", "format", "minProperties", "maxProperties":
		return "use the tags " + JoinWords(listConstraintTags(), "and") + ", or a Validate() error method"
	case "jsonschema_description", "description", "desc", "doc", "help":
		return "write the text in the field's doc comment"
	case "required", "optional":
		return "an argument is required unless it is a pointer, or has omitempty, omitzero or a default; check a setting in a Validate() error method"
	case "env", "envconfig", "envDefault":
		return "use the setting and default tags"
	}
	return ""
}

// parseTagKeys returns the keys of tag's leading key:"value" pairs, and the text that follows them.
func parseTagKeys(tag string) (keys []string, unparsed string) {
	for {
		tag = strings.TrimLeft(tag, " ")
		key, rest, _ := strings.Cut(tag, ":")
		value, err := strconv.QuotedPrefix(rest)
		if err != nil || value[0] != '"' || key == "" || strings.ContainsAny(key, " \t\",") {
			return keys, tag
		}
		keys, tag = append(keys, key), rest[len(value):]
	}
}
