package diag

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// A Printer formats diagnostics with paths relative to Dir.
type Printer struct{ Dir string }

// FormatPath returns file relative to p.Dir if that is shorter, and file otherwise.
func (p Printer) FormatPath(file string) string {
	if rel, err := filepath.Rel(p.Dir, file); err == nil && len(rel) < len(file) {
		return rel
	}
	return file
}

// FormatPos returns pos as "file:line:col".
func (p Printer) FormatPos(pos Pos) string {
	return fmt.Sprintf("%s:%d:%d", p.FormatPath(pos.File), pos.Line, pos.Col)
}

// WriteText writes each diagnostic as a "file:line:col: message [code]" line, followed by indented details.
func (p Printer) WriteText(w io.Writer, l List) {
	for _, d := range l.Sorted() {
		severity := ""
		if d.Warning {
			severity = "warning: "
		}
		lines := strings.Split(p.formatBody(d), "\n")
		lines[0] += " [" + string(d.Code) + "]"
		fmt.Fprintf(w, "%s: %s%s\n", p.FormatPos(d.Pos), severity, strings.Join(lines, "\n    "))
	}
}

// formatBody returns the message, the related notes and the fix of d on separate lines.
func (p Printer) formatBody(d *Diagnostic) string {
	lines := []string{d.Message}
	for _, note := range d.Related {
		lines = append(lines, p.FormatPos(note.Pos)+": "+note.Message)
	}
	if d.Fix != "" {
		lines = append(lines, d.Fix)
	}
	return strings.Join(lines, "\n")
}

// WriteGitHub writes each diagnostic as a GitHub Actions annotation whose title is the code.
func (p Printer) WriteGitHub(w io.Writer, l List) {
	messageEscaper := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscaper := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	for _, d := range l.Sorted() {
		at := p.toLocation(d.Pos)
		fmt.Fprintf(w, "::%s file=%s,line=%d,col=%d,title=%s::%s\n", d.getSeverity(),
			propertyEscaper.Replace(at.File), at.Line, at.Column, d.Code, messageEscaper.Replace(p.formatBody(d)))
	}
}

func (d *Diagnostic) getSeverity() string {
	if d.Warning {
		return "warning"
	}
	return "error"
}

// A Location is the JSON form of a [Pos]. File is slash-separated.
type Location struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// A Record is the JSON form of a [Diagnostic] or a [Note].
type Record struct {
	Location
	Severity string      `json:"severity,omitempty"`
	Code     Code        `json:"code,omitempty"`
	Message  string      `json:"message"`
	Fix      string      `json:"fix,omitempty"`
	Edit     *EditRecord `json:"edit,omitempty"`
	Related  []Record    `json:"related,omitempty"`
}

// An EditRecord is the JSON form of an [Edit].
type EditRecord struct {
	Location
	OldText string `json:"old_text"`
	NewText string `json:"new_text"`
}

func (p Printer) toLocation(pos Pos) Location {
	return Location{filepath.ToSlash(p.FormatPath(pos.File)), pos.Line, pos.Col}
}

// ToRecords converts l to its JSON form. The result is never nil.
func (p Printer) ToRecords(l List) []Record {
	records := []Record{}
	for _, d := range l.Sorted() {
		record := Record{Location: p.toLocation(d.Pos), Severity: d.getSeverity(), Code: d.Code, Message: d.Message, Fix: d.Fix}
		if d.Edit != nil {
			record.Edit = &EditRecord{p.toLocation(d.Edit.Pos), d.Edit.OldText, d.Edit.NewText}
		}
		for _, note := range d.Related {
			record.Related = append(record.Related, Record{Location: p.toLocation(note.Pos), Message: note.Message})
		}
		records = append(records, record)
	}
	return records
}
