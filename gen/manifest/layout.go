package manifest

import "strings"

// tokenRegexp splits TOML into strings, comments, punctuation and bare words. The TOML parser does not report the
// positions of a list's commas and brackets.
var tokenRegexp = compileLazily(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\r\n]*|[\[\]{},=\n]|[^\s\[\]{},=#"']+`)

// A statement is a table header or a key-value pair. Its byte range covers whole lines.
type statement struct {
	// key is the full dotted key, including the enclosing table.
	key        string
	header     bool
	start, end int
}

// splitStatements splits valid TOML into statements. Comment lines between statements belong to none.
func splitStatements(text string) (all []statement) {
	var s statement
	table, depth := "", 0
	open, inValue := false, false
	text += "\n" // Terminate the last statement.
	for _, span := range tokenRegexp().FindAllStringIndex(text, -1) {
		token := text[span[0]:span[1]]
		switch {
		case token[0] == '#', token == "\n" && (!open || depth > 0):
			continue
		case token == "\n":
			if s.header {
				table = s.key + "."
			} else {
				s.key = table + s.key
			}
			all, open, inValue = append(all, s), false, false
			continue
		case !open:
			s, open = statement{header: token == "[", start: findLineStart(text, span[0])}, true
		}
		switch s.end = findLineEnd(text, span[1]); {
		case token == "[" || token == "{":
			depth++
		case token == "]" || token == "}":
			depth--
		case token == "=":
			inValue = true
		case !inValue:
			s.key += strings.Trim(token, `"'`)
		}
	}
	return all
}

// A listLayout holds the byte offsets of the parts of a top-level list in text.
type listLayout struct {
	text  string
	items []listItem
	// open and close are the offsets of the brackets. Both are 0 if the list does not exist.
	open, close int
	// afterKeys is the end of the line on which the last top-level value ends, or 0.
	afterKeys int
}

// A listItem is the byte range of one entry. comma is the offset of the comma that follows it, or 0.
type listItem struct{ start, end, comma int }

// findList returns the layout of the list whose key is on the 1-based line of text.
func findList(text string, line int) listLayout {
	l := listLayout{text: text}
	depth, at := 0, 1
	inValue, inList := false, false
	for _, span := range tokenRegexp().FindAllStringIndex(text, -1) {
		start, end := span[0], span[1]
		token, previousDepth := text[start:end], depth
		at += strings.Count(token, "\n")
		switch token {
		case "[", "{":
			depth++
		case "]", "}":
			depth--
		}

		switch {
		case token == "\n" || token[0] == '#':
			inValue = inValue && depth > 0
		case !inValue && token == "[": // The first table header.
			return l
		case !inValue:
			inValue, inList = token == "=", at == line
		case depth == 0:
			if l.afterKeys = findLineEnd(text, end); inList && token == "]" {
				l.close = start
			}
		case !inList:
		case previousDepth == 0:
			l.open = start
		default:
			l.addToken(start, end, depth)
		}
	}
	return l
}

// addToken extends the items with the token l.text[start:end], which is inside depth brackets.
func (l *listLayout) addToken(start, end, depth int) {
	switch last := len(l.items) - 1; {
	case depth == 1 && l.text[start:end] == ",":
		l.items[last].comma = start
	case last < 0 || l.items[last].comma > 0:
		l.items = append(l.items, listItem{start: start, end: end})
	default:
		l.items[last].end = end
	}
}

// appendEntry returns the text with entry appended in the style of the existing entries. It creates the list key
// if it does not exist.
func (l listLayout) appendEntry(key, entry string) string {
	text, newline := l.text, detectNewline(l.text)
	switch {
	case l.close == 0 && l.afterKeys == 0:
		return key + " = [" + entry + "]" + newline + text
	case l.close == 0:
		return insertText(text, l.afterKeys, newline+key+" = ["+entry+"]")
	case len(l.items) == 0 && !startsLine(text, l.close):
		return insertText(text, l.close, entry)
	case len(l.items) == 0:
		return insertText(text, findLineStart(text, l.close), "  "+entry+","+newline)
	}

	last, indent := l.items[len(l.items)-1], "  "
	if startsLine(text, last.start) {
		indent = text[findLineStart(text, last.start):last.start]
	}
	switch {
	case !startsLine(text, l.close) && startsLine(text, last.start):
		return insertText(text, last.end, ","+newline+indent+entry)
	case !startsLine(text, l.close):
		return insertText(text, last.end, ", "+entry)
	case last.comma > 0:
		return insertText(text, findLineStart(text, l.close), indent+entry+","+newline)
	}
	return insertText(insertText(text, findLineStart(text, l.close), indent+entry+newline), last.end, ",")
}

// removeEntry returns the text without the entry at index i. It preserves a comment on the same line.
func (l listLayout) removeEntry(i int) string {
	text, it := l.text, l.items[i]
	if it.comma > 0 {
		text = deleteToken(text, it.comma, it.comma+1)
	}
	text = deleteToken(text, it.start, it.end)
	if it.comma == 0 && i > 0 {
		comma := l.items[i-1].comma
		if strings.TrimSpace(l.text[comma+1:it.start]) == "" && !startsLine(l.text, l.close) && !strings.Contains(l.text[it.end:l.close], "#") {
			return l.text[:comma] + l.text[it.end:]
		}
		text = deleteToken(text, comma, comma+1)
	}
	return text
}

// deleteToken deletes text[start:end] and the whitespace that separates it. If the line becomes empty, it deletes
// the line.
func deleteToken(text string, start, end int) string {
	rest := strings.TrimLeft(text[end:], " \t")
	switch eol := findLineEnd(text, end); {
	case strings.TrimSpace(text[end:eol]) != "" && (startsLine(text, start) || rest[0] != '#' && rest[0] != ']' && text[start] != ','):
		return text[:start] + rest
	case startsLine(text, start):
		_, rest, _ = strings.Cut(rest, "\n")
		return text[:findLineStart(text, start)] + rest
	}
	return strings.TrimRight(text[:start], " \t") + text[end:]
}

func detectNewline(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func insertText(text string, at int, more string) string { return text[:at] + more + text[at:] }

func findLineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

func findLineEnd(text string, at int) int {
	if i := strings.IndexAny(text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(text)
}

func startsLine(text string, at int) bool {
	return strings.Trim(text[findLineStart(text, at):at], " \t") == ""
}
