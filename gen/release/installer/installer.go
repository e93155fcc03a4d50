// Package installer generates the scripts that download, verify and install a released program.
package installer

import (
	"embed"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/template"

	"github.com/bubgen/bubgen/gen/manifest"
)

//go:embed *.tmpl
var templates embed.FS

// A Release describes the published archives of one program.
type Release struct {
	Name, Version, Description string
	// BaseURL is the directory from which the archives are served. It may contain {name} and {version}.
	BaseURL  string
	Archives []Archive
}

// An Archive is the release file for one target.
type Archive struct {
	manifest.Target
	FileName string
	// SHA256 is in hex.
	SHA256 string
}

// A Script is one installer.
type Script struct {
	FileName string
	Write    func(io.Writer) error
}

// ListScripts returns the installers that support at least one of r's archives.
func ListScripts(r Release) []Script {
	var scripts []Script
	for _, kind := range []struct {
		fileName, template string
		supports           func(Archive) bool
	}{
		{r.Name + "_install.sh", "install.sh.tmpl", func(a Archive) bool { return a.OS != "windows" }},
		{r.Name + "_install.ps1", "install.ps1.tmpl", func(a Archive) bool { return a.OS == "windows" }},
		{r.Name + ".rb", "formula.rb.tmpl", func(a Archive) bool {
			return (a.OS == "darwin" || a.OS == "linux") && (a.Arch == "amd64" || a.Arch == "arm64")
		}},
	} {
		supported := r
		supported.Archives = slices.DeleteFunc(slices.Clone(r.Archives), func(a Archive) bool { return !kind.supports(a) })
		if len(supported.Archives) > 0 {
			scripts = append(scripts, Script{kind.fileName, func(w io.Writer) error { return supported.writeTemplate(w, kind.template) }})
		}
	}
	return scripts
}

// writeTemplate executes the named template. The templates pass every value through the quoting function of their
// language, so that manifest text cannot become code.
func (r Release) writeTemplate(w io.Writer, name string) error {
	quoteWith := func(replacements ...string) func(string) string {
		return func(text string) string { return "'" + strings.NewReplacer(replacements...).Replace(text) + "'" }
	}
	t, err := template.New(name).Funcs(template.FuncMap{
		"sh":   quoteWith("'", `'\''`),
		"ruby": quoteWith("'", `\'`, `\`, `\\`, "\r", "", "\n", " "),
		// PowerShell also ends a string at a typographic quote, but the manifest allows only ASCII in these values.
		"powershell": quoteWith("'", "''"),
		"url":        r.formatURL,
		"class":      formatFormulaClass,
	}).ParseFS(templates, name)
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

// formatURL returns the URL of a. It escapes a plus sign too, which some object stores read as a space.
func (r Release) formatURL(a Archive) string {
	base := strings.NewReplacer("{name}", r.Name, "{version}", url.QueryEscape(r.Version)).Replace(r.BaseURL)
	return strings.TrimSuffix(base, "/") + "/" + url.QueryEscape(a.FileName)
}

// formatFormulaClass returns the class name that Homebrew expects in the formula file of the program name.
func formatFormulaClass(name string) string {
	var class strings.Builder
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' }) {
		class.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return class.String()
}
