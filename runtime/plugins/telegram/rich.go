package telegram

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A richList is a value of a rich message. The API encodes it as a string, an object, or an array of such values.
type richList []richNode

// A richNode is the union of the Bot API's RichText and RichBlock types, and of their list items, cells and
// captions. A type that is added later is rendered through the fields that it shares with these.
type richNode struct {
	literal string

	Type        string     `json:"type"`
	Text        richList   `json:"text"`
	Summary     richList   `json:"summary"`
	Caption     richList   `json:"caption"`
	Credit      richList   `json:"credit"`
	Blocks      richList   `json:"blocks"`
	Items       richList   `json:"items"`
	Rows        []richList `json:"cells"`
	Label       string     `json:"label"`
	HasCheckbox bool       `json:"has_checkbox"`
	IsChecked   bool       `json:"is_checked"`
	Language    string     `json:"language"`
	Expression  string     `json:"expression"`
	Emoji       string     `json:"alternative_text"`
	URL         string     `json:"url"`
	User        *user      `json:"user"`
	Location    *location  `json:"location"`

	mediaFiles
	Animation *file `json:"animation"`
	VoiceNote *file `json:"voice_note"`
}

func (l *richList) UnmarshalJSON(data []byte) error {
	var node richNode
	var err error
	switch data[0] {
	case '[':
		var elements []richList
		err = json.Unmarshal(data, &elements)
		*l = slices.Concat(elements...)
		return ignoreTypeError(err)
	case '"':
		err = json.Unmarshal(data, &node.literal)
	default:
		err = json.Unmarshal(data, &node)
	}
	node.Video, node.Voice = cmp.Or(node.Video, node.Animation), node.VoiceNote
	*l = richList{node}
	return ignoreTypeError(err)
}

// visitNodes calls visit for each node of l and its descendants.
func (l richList) visitNodes(visit func(*richNode)) {
	for i := range l {
		n := &l[i]
		visit(n)
		for _, children := range append([]richList{n.Summary, n.Text, n.Blocks, n.Items, n.Caption, n.Credit}, n.Rows...) {
			children.visitNodes(visit)
		}
	}
}

// formatText returns the text of the nodes of l, joined with separator.
func (l richList) formatText(separator string) string {
	texts := make([]string, len(l))
	for i := range l {
		texts[i] = l[i].formatText()
	}
	return strings.Join(texts, separator)
}

func (n *richNode) formatText() string {
	text := n.literal + n.Text.formatText("") + n.Expression + n.Emoji
	switch {
	case n.Type == "pre":
		text = "```" + n.Language + "\n" + text + "\n```"
	case n.Type == "heading":
		text = "# " + text
	case n.Type == "divider":
		text = "---"
	case n.Location != nil:
		text = n.Location.formatText()
	}
	lines := []string{n.Summary.formatText(""), text, n.Blocks.formatText("\n"), n.Items.formatText("\n")}
	for _, row := range n.Rows {
		lines = append(lines, "| "+row.formatText(" | ")+" |")
	}
	lines = append(lines, n.Caption.formatText(""), n.Credit.formatText(""))
	text = strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
	if n.HasCheckbox {
		text = formatCheckbox(n.IsChecked) + text
	}
	switch {
	case n.Label != "":
		return n.Label + " " + text
	case text == "" && n.Type != "" && n.Type != "anchor" && n.Text == nil && !n.hasFiles():
		return fmt.Sprintf("[unsupported block: %s]", n.Type)
	}
	return text
}

func formatCheckbox(isChecked bool) string {
	if isChecked {
		return "[x] "
	}
	return "[ ] "
}
