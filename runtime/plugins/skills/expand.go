package skills

import (
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/bubgen/bubgen/runtime/bub"
)

// placeholderPattern matches the placeholders of a skill's body. Any other $ is part of the skill's own shell
// code.
const placeholderPattern = `\$?\$(?:(?:SKILL_DIR|PYTHON)\b|\{(?:SKILL_DIR|PYTHON|\s*config\.[\w.-]+\s*)\})`

// expandPlaceholders replaces the placeholders in body in one pass, so that a substituted value is not expanded
// again. A doubled $ escapes a placeholder. settings.Get masks secrets.
func expandPlaceholders(body, dir string, settings bub.Settings) string {
	python := sync.OnceValue(findPython)
	return regexp.MustCompile(placeholderPattern).ReplaceAllStringFunc(body, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		switch name := strings.TrimSpace(strings.Trim(match, "${}")); name {
		case "SKILL_DIR":
			return dir
		case "PYTHON":
			return python()
		default:
			value, _ := settings.Get(strings.TrimPrefix(name, "config."))
			return value
		}
	})
}

// findPython returns the path of a Python interpreter. If there is none it returns "python3", so that the shell
// reports the missing program.
func findPython() string {
	for _, name := range []string{"python3", "python", "py"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "python3"
}
