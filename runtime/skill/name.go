package skill

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameLength = 64  // characters, by the specification
	maxNameBytes  = 200 // fits in a file name on every file system
)

// chooseName returns the skill's effective name: the declared name after sanitizing, or else dirName.
func chooseName(declared positionedText, dirName string) (string, []Problem) {
	name := cmp.Or(sanitizeName(declared.text), sanitizeName(dirName), "skill")
	var message, fix string
	switch {
	case declared.text == "":
		message, fix = fmt.Sprintf("skill has no name; using its directory name %q", name), fmt.Sprintf(`add "name: %s" to the frontmatter`, name)
	case name != declared.text:
		message, fix = fmt.Sprintf("skill name %.80q is not a valid directory name; using %q", declared.text, name), "use lower-case letters, digits and single hyphens"
	case !followsSpec(name):
		message, fix = fmt.Sprintf("skill name %q violates the specification, so other agents may drop this skill", name),
			fmt.Sprintf("use up to %d lower-case letters, digits and single hyphens", maxNameLength)
	case name != dirName:
		message, fix = fmt.Sprintf("skill name %q differs from its directory name %q", name, dirName), "rename one of them: other agents drop a skill whose names differ"
	default:
		return name, nil
	}
	return name, []Problem{declared.newWarning(message, fix)}
}

// IsNameRune reports whether r can be part of a skill's name.
func IsNameRune(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) || r == '-' || r == '_' || r == '.'
}

// sanitizeName converts name to a path element that is valid on every system. The result may be empty.
func sanitizeName(name string) string {
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !IsNameRune(r) }), "-")
	name = strings.Trim(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], ""), ".-")
	device, _, _ := strings.Cut(strings.ToLower(name), ".")
	if len(device) == 4 && unicode.IsDigit(rune(device[3])) {
		device = device[:3] + "N"
	}
	if slices.Contains([]string{"con", "prn", "aux", "nul", "comN", "lptN"}, device) { // These are reserved device names on Windows.
		return "skill-" + name
	}
	return name
}

func followsSpec(name string) bool {
	return utf8.RuneCountInString(name) <= maxNameLength && !strings.Contains(name, "--") &&
		!strings.ContainsAny(name, "._") && name == strings.ToLower(name)
}
