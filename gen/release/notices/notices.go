// Package notices collects the licence and notice files of the code in a binary, and identifies their licences.
package notices

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
)

// FileName is the name of the combined notices in an archive or image.
const FileName = "THIRD_PARTY_NOTICES"

// A Component is a module, a skill or Go itself.
type Component struct {
	// Title identifies the component and its version to a reader.
	Title string
	// Files are sorted by path.
	Files []File
}

// A File is one licence or notice file.
type File struct {
	// Path is slash-separated and relative to the component's root.
	Path, Text string
}

// IsLicenseFile reports whether name is conventional for a licence, such as LICENSE.md, COPYING or MIT-LICENSE.
func IsLicenseFile(name string) bool {
	return hasKeyword(name, "LICENSE", "LICENCE", "LICENSES", "UNLICENSE", "COPYING")
}

// IsNoticeFile reports whether name is that of a licence, or of a file that licences require to accompany a copy.
func IsNoticeFile(name string) bool {
	return IsLicenseFile(name) || hasKeyword(name, "NOTICE", "NOTICES", "PATENTS", "COPYRIGHT")
}

// hasKeyword reports whether one of keywords is a word in the file name, ignoring case. A source file such as
// license.go never matches.
func hasKeyword(name string, keywords ...string) bool {
	name = strings.ToUpper(path.Base(name))
	if slices.Contains(strings.Fields(".GO .S .C .H .PY .JS .TS .SH .JSON .YML .YAML .TOML .PROTO .TMPL"), path.Ext(name)) {
		return false
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'A' || r > 'Z' })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(keywords, word) })
}

// HasLicense reports whether c has a licence file.
func (c Component) HasLicense() bool {
	return slices.ContainsFunc(c.Files, func(f File) bool { return IsLicenseFile(f.Path) })
}

// Format returns the content of the notices file for program. It omits components that have no files.
func Format(program string, components []Component) []byte {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s includes the following third-party software.\n", program)
	rule := strings.Repeat("=", 78)
	for _, c := range components {
		for _, f := range c.Files {
			fmt.Fprintf(&text, "\n%s\n%s: %s\n%[1]s\n\n%[4]s\n", rule, c.Title, f.Path, strings.TrimRight(f.Text, "\n"))
		}
	}
	return text.Bytes()
}
