package transcript

import (
	"fmt"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// commandPrefix starts the user message that reports an operator's command.
const commandPrefix = "[The user ran the command "

// FormatCommandReport returns the text of the user message that gives the model the output of an operator's command.
func FormatCommandReport(line, output string) string {
	return fmt.Sprintf("%s%q. Its output follows.]\n%s", commandPrefix, line, output)
}

// IsCommandReport reports whether the text of m is from [FormatCommandReport].
func IsCommandReport(m bub.Message) bool {
	return m.Role == bub.RoleUser && len(m.Content) == 1 && strings.HasPrefix(m.Content[0].Text, commandPrefix)
}
