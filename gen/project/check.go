package project

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/gitskill"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/resolve"
	"github.com/bubgen/bubgen/internal/filesystem"
)

// Check adds stale files and advisory warnings to result's diagnostics, and returns result.Err().
func (p *Project) Check(result *Result) error {
	p.reportStaleFiles(result)
	for _, b := range result.Brands {
		b.checkReleaseTable()
		if b.Plan != nil {
			b.Diagnostics.Add(b.Plan.Advice)
		}
	}
	return result.Err()
}

// reportStaleFiles reports result's changes as errors. Without Locked, it skips modules that have never been generated.
func (p *Project) reportStaleFiles(result *Result) {
	for _, m := range result.Modules {
		if (m.Module.UsesBubgen || p.options.Locked) && !m.brands[0].isShipped {
			m.reportChanges()
		}
	}
}

// reportChanges adds an error for each changed file, and one for the whole SDK.
func (m *ModuleResult) reportChanges() {
	const fix = "run bubgen generate, and commit the result"
	var shared diag.List
	for _, path := range m.Changes.Paths() {
		_, inSDK := files.RelWithin(filepath.Join(m.Module.Root, resolve.SDKDir), path)
		_, inBases := files.RelWithin(filepath.Join(m.Module.Root, resolve.BasesDir), path)
		_, inSkills := files.RelWithin(filepath.Join(m.Module.Root, gitskill.CopiesDir), path)
		switch i := slices.IndexFunc(m.brands, func(b *BrandResult) bool { return filepath.Dir(path) == b.Manifest.MainDir() }); {
		case inSDK:
			shared.Errorf(diag.StaleOutput, diag.FileStart(m.Module.ModFile()), "the SDK in %s is stale", resolve.SDKDir).Fix = fix
		case inSkills:
			shared.Errorf(diag.StaleOutput, diag.FileStart(m.getLockPath()), "the copies of git skills in %s are stale", gitskill.CopiesDir).Fix = fix
		case inBases:
			shared.Errorf(diag.StaleOutput, diag.FileStart(m.Module.ModFile()), "the copy of a base in %s is stale", resolve.BasesDir).Fix = fix
		case i >= 0 && !filesystem.Exists(path):
			m.brands[i].Diagnostics.Errorf(diag.StaleOutput, m.brands[i].Manifest.Name.Pos, "generated code is missing from cmd/%s", m.brands[i].Name()).Fix = fix
		case i >= 0:
			m.brands[i].Diagnostics.Errorf(diag.StaleOutput, findFirstDifference(path, m.Changes[path]), "this generated file is stale").Fix = fix
		default:
			shared.Errorf(diag.StaleOutput, findFirstDifference(path, m.Changes[path]), "%s is stale", filepath.Base(path)).Fix = fix
		}
	}
	if len(shared) == 0 && !m.brands.hasErrors() && m.IsIncomplete && m.Module.IsVendored() {
		shared.Errorf(diag.StaleOutput, diag.FileStart(m.Module.VendorListFile()), "vendor/ is stale").Fix = fix
	}
	m.brands.addDiagnostics(shared)
}

// findFirstDifference returns the first line at which the file at path differs from expected.
func findFirstDifference(path string, expected []byte) diag.Pos {
	actual, _ := os.ReadFile(path) // A missing file differs at line 1.
	actualLines, expectedLines := bytes.Split(actual, []byte("\n")), bytes.Split(expected, []byte("\n"))
	i := 0
	for i < min(len(actualLines), len(expectedLines))-1 && bytes.Equal(bytes.TrimSuffix(actualLines[i], []byte("\r")), expectedLines[i]) {
		i++
	}
	return diag.Pos{File: path, Line: i + 1, Col: 1}
}
