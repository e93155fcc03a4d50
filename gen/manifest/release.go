package manifest

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
)

// Release holds the manifest's [release] table.
type Release struct {
	// Files are added to each archive.
	Files []ReleaseFile
	// BaseImage is the image on which the brand's image is built.
	BaseImage StringValue
	// URL is the directory from which the archives will be served. It may contain {name} and {version}.
	URL string
}

// A ReleaseFile is a file or directory to add to an archive.
type ReleaseFile struct {
	// Path is absolute. Name is the slash-separated path in the archive.
	Path, Name string
	Pos        diag.Pos
}

func (d *decoder) decodeRelease(_ string, v *Value) {
	d.decodeTable("[release]", v, keyDecoders{
		"files":      d.decodeReleaseFiles,
		"base_image": func(k string, v *Value) { d.Release.BaseImage, _ = d.decodeString(k, v) },
		"url":        d.decodeReleaseURL,
	})
}

func (d *decoder) decodeReleaseFiles(key string, v *Value) {
	for _, entry := range d.decodeStrings(key, v) {
		path := d.resolvePath(entry.Text)
		if !d.checkWithinModule(entry, path) {
			continue
		}
		name, err := filepath.Rel(d.Dir(), path)
		if err != nil || !filepath.IsLocal(name) {
			name = filepath.Base(path)
		}
		d.Release.Files = append(d.Release.Files, ReleaseFile{path, filepath.ToSlash(name), entry.Pos})
	}
}

func (d *decoder) decodeReleaseURL(key string, v *Value) {
	value, ok := d.decodeString(key, v)
	if problem := CheckReleaseURL(value.Text); ok && problem != "" {
		// The URL is not quoted, because it may contain a password.
		d.problems.Errorf(diag.InvalidReleaseURL, value.Pos, "release.url %s", problem).
			Fixf(`give the public directory of the archives, such as "https://example.com/download/{version}"`)
		return
	}
	d.Release.URL = value.Text
}

// CheckReleaseURL returns what makes text invalid as [Release.URL], or "" if it is valid.
func CheckReleaseURL(text string) string {
	text = strings.NewReplacer("{name}", "name", "{version}", "1").Replace(text)
	u, err := url.Parse(text)
	switch {
	case strings.ContainsAny(text, "{}"):
		return "has a placeholder other than {name} and {version}"
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "has a space, control or non-ASCII character that is not percent-encoded"
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http":
		return "is not an absolute http or https URL"
	case u.User != nil || strings.ContainsAny(text, "?#"):
		return "has credentials, a query or a fragment"
	}
	return ""
}

func (r *Release) inheritFrom(base Release) {
	r.Files = slices.Concat(base.Files, r.Files)
	r.BaseImage, r.URL = cmp.Or(r.BaseImage, base.BaseImage), cmp.Or(r.URL, base.URL)
}

func newReleaseSchema() schemaNode {
	text := schemaNode{Type: "string", MinLength: 1}
	return schemaNode{Type: "object", AdditionalProperties: false, Properties: map[string]schemaNode{
		"files":      schemaNode{Type: "array", Items: &text}.withDescription("Files and directories to add to each archive."),
		"base_image": schemaNode{Type: "string"}.withDescription("The base of this brand's container image. --base overrides it."),
		"url":        text.withDescription("Where the archives will be served, with {name} and {version} as placeholders. It enables the installers."),
	}}.withDescription("What bubgen release adds to the binary.")
}
