package skill

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bubgen/bubgen/internal/textfile"
)

// FileName is the file whose presence makes a directory a skill.
const FileName = "SKILL.md"

// maxSize is the size of the largest SKILL.md that is read, in bytes.
const maxSize = 1 << 20

const (
	maxFrontmatterBytes  = 64 << 10 // bytes
	maxDescriptionLength = 1024     // characters, by the specification
)

// A Document is a parsed SKILL.md.
type Document struct {
	// Name is safe to use as one element of a path.
	Name        string
	Description string
	// Body is the Markdown after the frontmatter.
	Body string
}

// A Problem is a violation of the Agent Skills specification in a SKILL.md.
type Problem struct {
	// Line and Col count from 1.
	Line, Col int
	// Fatal reports whether the skill cannot be loaded. Otherwise the problem is a warning.
	Fatal        bool
	Message, Fix string
}

// Parse parses the SKILL.md content data. dirName is the name of the directory that contains the file. Only a
// missing description, invalid frontmatter or an exceeded size limit is fatal.
func Parse(data []byte, dirName string) (Document, []Problem) {
	if len(data) > maxSize {
		return Document{}, []Problem{newFatalProblem(1, "file is larger than 1 MiB", "move the details to files beside it, and link to them")}
	}
	text := textfile.String(data)
	doc, problems := parseText(strings.ToValidUTF8(text, "\uFFFD"), dirName)
	if line := textfile.FindInvalidLine(text); line > 0 {
		problems = append(problems, Problem{Line: line, Col: 1, Message: "text is not valid UTF-8, so its invalid bytes are replaced", Fix: "save the file as UTF-8"})
	}
	return doc, problems
}

func parseText(text, dirName string) (Document, []Problem) {
	head, body, problems := splitFrontmatter(text)
	if problems != nil {
		return Document{}, problems
	}
	front, problems := readFrontmatter(head)
	if front == nil {
		return Document{}, problems
	}

	name, nameProblems := chooseName(front["name"], dirName)
	problems = append(problems, nameProblems...)
	description := front["description"]
	switch n := utf8.RuneCountInString(description.text); {
	case n == 0:
		problems = append(problems, newFatalProblem(cmp.Or(description.line, 1), "skill has no description",
			`add "description: ..." to the frontmatter, saying what the skill does and when to use it`))
	case n > maxDescriptionLength:
		problems = append(problems, description.newWarning(fmt.Sprintf("the description has %d characters, and the specification allows %d", n, maxDescriptionLength),
			"shorten it: it is sent in every model request"))
	}
	return Document{Name: name, Description: description.text, Body: strings.TrimSpace(body)}, problems
}

func newFatalProblem(line int, message, fix string) Problem {
	return Problem{Line: line, Col: 1, Fatal: true, Message: message, Fix: fix}
}

// splitFrontmatter splits text at the frontmatter's closing line. The opening line is kept in head as an empty
// line, so that line numbers in head match the file.
func splitFrontmatter(text string) (head, body string, problems []Problem) {
	rest := strings.TrimLeft(text, " \t\n")
	opening := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
	first, rest, _ := strings.Cut(rest, "\n")
	if !isFence(first) {
		return "", "", []Problem{newFatalProblem(1, "file has no frontmatter, so the skill has no description",
			`start it with the lines "---", "name: ...", "description: ..." and "---"`)}
	}
	end := 0
	for line := range strings.Lines(rest) {
		if opening+end > maxFrontmatterBytes {
			return "", "", []Problem{newFatalProblem(opening, "frontmatter is larger than 64 KiB", `end it with a line "---", and put the rest below that`)}
		}
		if isFence(line) {
			return strings.Repeat("\n", opening) + rest[:end], rest[end+len(line):], nil
		}
		end += len(line)
	}
	return "", "", []Problem{newFatalProblem(opening, "frontmatter is not closed", `end it with a line "---"`)}
}

func isFence(line string) bool { return strings.TrimRight(line, " \t\n") == "---" }
