package main

import (
	"testing"
)

func TestReleaseRejectsInvalidModuleVersion(t *testing.T) {
	for _, version := range []string{"1.2.3", "v1.2", "v2.0.0", "v1.2.3+build"} {
		if releaseBubgen(t.Context(), options{Version: version, Dir: t.TempDir(), url: "https://example.com"}, []string{"linux/amd64"}) == nil {
			t.Errorf("%s was accepted", version)
		}
	}
}
