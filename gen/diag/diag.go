// Package diag represents build errors and warnings as data: a code, a position, a message and a fix.
package diag

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Pos is a position in a file. Line and Col are 1-based, and Col counts bytes of UTF-8.
type Pos struct {
	File      string
	Line, Col int
}

// FileStart returns the position of the first byte of file.
func FileStart(file string) Pos { return Pos{File: file, Line: 1, Col: 1} }

// AddColumns returns the position that is count bytes after p on the same line.
func (p Pos) AddColumns(count int) Pos {
	p.Col += count
	return p
}

// A Diagnostic is one error or warning.
type Diagnostic struct {
	Code    Code
	Pos     Pos
	Message string
	// Fix tells the user how to resolve the diagnostic.
	Fix string
	// Edit is Fix in machine-applicable form. It is nil unless the fix is one unambiguous replacement.
	Edit *Edit
	// Related lists other positions that are involved.
	Related []Note
	// Warning is true if the diagnostic does not fail the build.
	Warning bool
}

// A Note is a message about a position that is related to a diagnostic.
type Note struct {
	Pos     Pos
	Message string
}

// Fixf sets d.Fix and returns d.
func (d *Diagnostic) Fixf(format string, args ...any) *Diagnostic {
	d.Fix = fmt.Sprintf(format, args...)
	return d
}

// Notef appends a note to d.Related and returns d.
func (d *Diagnostic) Notef(pos Pos, format string, args ...any) *Diagnostic {
	d.Related = append(d.Related, Note{pos, fmt.Sprintf(format, args...)})
	return d
}

// A List collects diagnostics. A List that is returned as an error contains at least one non-warning.
type List []*Diagnostic

// Errorf appends an error and returns it.
func (l *List) Errorf(code Code, pos Pos, format string, args ...any) *Diagnostic {
	d := &Diagnostic{Code: code, Pos: pos, Message: fmt.Sprintf(format, args...)}
	*l = append(*l, d)
	return d
}

// Warnf appends a warning and returns it.
func (l *List) Warnf(code Code, pos Pos, format string, args ...any) *Diagnostic {
	d := l.Errorf(code, pos, format, args...)
	d.Warning = true
	return d
}

// Add appends the diagnostics of other.
func (l *List) Add(other List) { *l = append(*l, other...) }

// AddError appends the diagnostics of err if it wraps a List. It appends any other non-nil err as an [IOError] at pos.
func (l *List) AddError(pos Pos, err error) {
	if other, ok := errors.AsType[List](err); ok {
		l.Add(other)
	} else if err != nil {
		l.Errorf(IOError, pos, "%v", err)
	}
}

// HasErrors reports whether l contains a diagnostic that is not a warning.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(d *Diagnostic) bool { return !d.Warning })
}

// Err returns l as an error, or nil if l contains only warnings.
func (l List) Err() error {
	if l.HasErrors() {
		return l
	}
	return nil
}

func (l List) Error() string {
	var text strings.Builder
	Printer{}.WriteText(&text, l)
	return strings.TrimSpace(text.String())
}

// Sorted returns a copy of l that is sorted by position, without duplicates.
func (l List) Sorted() List {
	compare := func(a, b *Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Col, b.Pos.Col), cmp.Compare(a.Message, b.Message))
	}
	return slices.CompactFunc(slices.SortedStableFunc(slices.Values(l), compare),
		func(a, b *Diagnostic) bool { return compare(a, b) == 0 })
}
