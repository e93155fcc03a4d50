package manifest

import "strings"

// removeInlineReferences removes the references to a plugin from source, a statement or member whose full key is
// key and whose value may be an inline table. It returns the new source, each removed member as a statement with
// its full key, and a description of each change.
func (refs PluginReferences) removeInlineReferences(key, source string) (_ string, removed, notes []string) {
	for i := 0; ; {
		table := findInlineTable(source)
		if i >= len(table.items) {
			return source, removed, notes
		}
		item := table.items[i]
		member := source[item.start:item.end]
		memberKey := key + "." + splitStatements(member)[0].key
		if refs.ownsKey(memberKey) {
			source = table.removeEntry(i)
			removed, notes = append(removed, key+"."+member), append(notes, "commented out "+memberKey)
			continue
		}
		edited, innerRemoved, innerNotes := refs.editValue(memberKey, member)
		source = source[:item.start] + edited + source[item.end:]
		removed, notes = append(removed, innerRemoved...), append(notes, innerNotes...)
		i++
	}
}

// findInlineTable returns the layout of the members of source's value, where source is key = value. It has no items
// unless the value is an inline table.
func findInlineTable(source string) listLayout {
	l := listLayout{text: source}
	depth := 0
	for _, span := range tokenRegexp().FindAllStringIndex(source, -1) {
		start, end := span[0], span[1]
		token, previousDepth := source[start:end], depth
		depth += strings.Count("[{", token) - strings.Count("]}", token)
		switch {
		case token == "\n" || token[0] == '#' || depth == 0 && previousDepth == 0:
		case previousDepth == 0 && token != "{":
			return l
		case previousDepth == 0:
			l.open = start
		case depth == 0:
			l.close = start
		default:
			l.addToken(start, end, depth)
		}
	}
	return l
}
