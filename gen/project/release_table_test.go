package project

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
)

func TestCheckReportsReleaseTableValuesThatWouldFailARelease(t *testing.T) {
	file := filepath.Join(t.TempDir(), manifest.FileName)
	if err := os.WriteFile(file, []byte("[release]\nbase_image = 'a b'\nfiles = ['bub.toml', 'missing.md']"), 0o666); err != nil {
		t.Fatal(err)
	}
	m, _ := manifest.Load(file)
	b := &BrandResult{Manifest: m}
	err := new(Project).Check(&Result{Brands: []*BrandResult{b}})
	if got := b.Diagnostics; err == nil || len(got) != 2 || got[0].Code != diag.InvalidBaseImage || got[1].Code != diag.InvalidReleaseFile || !got[1].Warning {
		t.Errorf("got %v, %v; expected an error for base_image and a warning for missing.md", got, err)
	}
}
