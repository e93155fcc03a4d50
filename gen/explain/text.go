package explain

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/plan"
)

// WriteText writes the report as aligned plain text.
func (r *Report) WriteText(w io.Writer) {
	fmt.Fprintln(w, strings.TrimSuffix(strings.TrimSpace(r.Name+" "+r.Version)+": "+r.Description, ": "))

	var rows [][]string
	for _, p := range r.Plugins {
		rows = append(rows, []string{p.Name, strings.TrimSpace(p.Package + " " + p.Version), textIf(p.Needs != nil, "needs "+strings.Join(p.Needs, ", "))})
	}
	WriteSection(w, "Plugins, in construction order", rows)

	for _, h := range r.Hooks {
		if h.isImplemented() {
			WriteSection(w, h.formatTitle(), h.formatRows())
		}
	}

	rows = nil
	for _, t := range r.Tools {
		rows = append(rows, []string{
			t.Name + "(" + strings.Join(t.Schema.Properties.ListNames(), ", ") + ")", t.Plugin, t.Position,
			joinNotes(textIf(t.Command, "command"), textIf(t.Privileged, "privileged"), textIf(t.Policy == "deny", "denied"), textIf(t.Policy == "confirm", "needs approval"), formatCondition(t.When), formatUnreachable(t.Unreachable)),
		})
	}
	WriteSection(w, "Tools", rows)

	rows = nil
	for _, s := range r.Skills {
		rows = append(rows, []string{s.Name, s.Position})
	}
	WriteSection(w, "Skills", rows)

	rows = nil
	for _, s := range r.Settings {
		value := textIf(s.Default != "", "default "+s.Default)
		if len(s.Manifest) > 0 {
			value = fmt.Sprintf("= %.60s", s.Manifest)
		}
		rows = append(rows, []string{s.Name, s.Variable, joinNotes(value, textIf(s.Secret, "secret"), textIf(s.Locked, "locked"))})
	}
	WriteSection(w, "Settings", rows)
}

// isImplemented reports whether any plugin implements the hook.
func (h Hook) isImplemented() bool {
	return slices.ContainsFunc(h.Calls, func(c Call) bool { return c.Plugin != plan.KernelName })
}

func (h Hook) formatTitle() string {
	semantics := map[analyze.Table]string{analyze.First: "until the first result", analyze.All: "all results are collected", analyze.Each: "each is called"}
	return textIf(h.Owner != plan.KernelName, h.Owner+".") + h.Name + ", " + semantics[h.Table]
}

func (h Hook) formatRows() [][]string {
	var rows [][]string
	for i, c := range h.Calls {
		position := c.Position
		if c.Plugin == plan.KernelName {
			position = "(default)"
		} else if c.Function == "" {
			position = "(its tools)"
		}
		rows = append(rows, []string{
			fmt.Sprintf("%d. %s", i+1, c.Plugin), position,
			joinNotes(textIf(c.Function != "" && c.Function != h.Name, "as "+c.Function), textIf(c.Wrapper, "wrapper"), formatUnreachable(c.Unreachable)),
		})
	}
	return rows
}

// WriteSection writes a blank line, title, and rows in aligned columns. It writes nothing if rows is empty.
func WriteSection(w io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned bytes.Buffer
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // Writes to a bytes.Buffer cannot fail.
	fmt.Fprintf(w, "\n%s\n", title)
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintf(w, "  %s\n", strings.TrimSpace(line))
	}
}

func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func formatCondition(when string) string {
	return textIf(when != "", "only when "+when+textIf(!strings.HasSuffix(when, "()"), " is set"))
}

func formatUnreachable(reason string) string { return textIf(reason != "", "never reached: "+reason) }

func joinNotes(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), "; ")
}

// WriteMermaid writes the call order of each implemented hook as a Mermaid flowchart. All names are identifiers,
// so none needs escaping.
func (r *Report) WriteMermaid(w io.Writer) {
	fmt.Fprintln(w, "flowchart LR")
	for i, h := range r.Hooks {
		if !h.isImplemented() {
			continue
		}
		fmt.Fprintf(w, "  h%d([\"%s\"])", i, h.Name)
		for j, c := range h.Calls {
			arrow := "-->"
			if c.Unreachable != "" {
				arrow = "-. never reached .->"
			}
			fmt.Fprintf(w, " %s h%dc%d[\"%s%s\"]", arrow, i, j, c.Plugin, textIf(c.Wrapper, " (wrapper)"))
		}
		fmt.Fprintln(w)
	}
}
