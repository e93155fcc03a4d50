package release

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/hex"
	"io"
	"net/url"
	"os"
	"runtime/debug"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bubgen/bubgen"
)

// These prefixes, followed by a module path or a skill name, form a component's reference in an SBOM.
const (
	moduleRefPrefix = "module:"
	skillRefPrefix  = "skill:"
)

// writeSBOM writes a CycloneDX document that lists the modules in info and the binary's skills. It omits the
// optional timestamp and serial number, which are not reproducible. licenses maps references to SPDX identifiers.
func (b binary) writeSBOM(w io.Writer, info *buildinfo.BuildInfo, licenses map[string][]string) error {
	sum, err := hashFile(b.path)
	if err != nil {
		return err
	}
	program := cdx.Component{
		BOMRef: "program:" + b.Name, Type: cdx.ComponentTypeApplication,
		Name: b.Name, Version: b.Version, Description: b.Description, Hashes: newSHA256Hashes(sum),
		Properties: &[]cdx.Property{{Name: "bubgen:target", Value: b.Target.String()}},
	}
	for _, plugin := range b.Plugins {
		*program.Properties = append(*program.Properties, cdx.Property{Name: "bubgen:plugin", Value: plugin})
	}

	components := []cdx.Component{newModuleComponent(newStdlibModule(info))}
	for _, dep := range info.Deps {
		components = append(components, newModuleComponent(dep))
	}
	for _, s := range b.Skills {
		components = append(components, cdx.Component{
			BOMRef: skillRefPrefix + s.Name, Type: cdx.ComponentTypeData,
			Group: "skills", Name: s.Name, Description: s.Description, Hashes: newSHA256Hashes(s.Sum),
		})
	}
	var refs []string
	for i, c := range components {
		refs, components[i].Licenses = append(refs, c.BOMRef), newLicenses(licenses[c.BOMRef])
	}

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{
		Tools:     &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "bubgen", Version: bubgen.GetVersion()}}},
		Component: &program,
	}
	bom.Components, bom.Dependencies = &components, &[]cdx.Dependency{{Ref: program.BOMRef, Dependencies: &refs}}
	return cdx.NewBOMEncoder(w, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false).EncodeVersion(bom, cdx.SpecVersion1_6)
}

// newStdlibModule returns the standard library as vulnerability scanners identify it: as "stdlib", with a version
// that has no "go" prefix.
func newStdlibModule(info *buildinfo.BuildInfo) *debug.Module {
	return &debug.Module{Path: "stdlib", Version: strings.TrimPrefix(strings.Fields(info.GoVersion)[0], "go")}
}

// getLinkedModule returns the published module that replaces m, if there is one, and otherwise m.
func getLinkedModule(m *debug.Module) *debug.Module {
	if r := m.Replace; r != nil && r.Version != "" && r.Version != "(devel)" {
		return r
	}
	return m
}

func formatPackageURL(m *debug.Module) string {
	return "pkg:golang/" + m.Path + "@" + url.QueryEscape(m.Version)
}

func newModuleComponent(required *debug.Module) cdx.Component {
	m := getLinkedModule(required) // The replacement's code is linked, so its vulnerabilities apply.
	c := cdx.Component{BOMRef: moduleRefPrefix + required.Path, Type: cdx.ComponentTypeLibrary, Name: m.Path, Version: m.Version, PackageURL: formatPackageURL(m)}
	var properties []cdx.Property
	if m != required {
		properties = append(properties, cdx.Property{Name: "bubgen:replaces", Value: required.Path})
	} else if m.Replace != nil {
		properties = append(properties, cdx.Property{Name: "bubgen:folder", Value: m.Replace.Path})
	}
	if m.Sum != "" {
		properties = append(properties, cdx.Property{Name: "bubgen:go.sum", Value: m.Sum})
	}
	if properties != nil {
		c.Properties = &properties
	}
	return c
}

func newLicenses(ids []string) *cdx.Licenses {
	if len(ids) == 0 {
		return nil
	}
	var licenses cdx.Licenses
	for _, id := range ids {
		licenses = append(licenses, cdx.LicenseChoice{License: &cdx.License{ID: id}})
	}
	return &licenses
}

func newSHA256Hashes(sum string) *[]cdx.Hash {
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: sum}}
}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}
