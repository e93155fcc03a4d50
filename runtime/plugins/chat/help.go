package chat

import (
	"slices"
	"strings"
)

// keyHelp is printed after the list of commands.
const keyHelp = `Enter      send; during a turn, steer it
Ctrl-J     new line
Esc        interrupt the turn
Ctrl-O     expand a tool call's output
Tab        complete a ,command, $skill or @path
@path      attach a text file or an image
Up, Ctrl-R history
Ctrl-X     command mode
Ctrl-D     exit`

// convertSlashCommand returns text with a comma in place of its leading slash, if its first word names a command.
// Other text, such as an absolute path, is unchanged.
func convertSlashCommand(text string, completions []completion) string {
	line, hasSlash := strings.CutPrefix(text, "/")
	name, _, _ := strings.Cut(line, " ")
	hasName := func(c completion) bool { return c.text == ","+name }
	if hasSlash && (name == "help" || isQuit(","+name) || slices.ContainsFunc(completions, hasName)) {
		return "," + line
	}
	return text
}
