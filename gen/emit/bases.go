package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/manifest"
)

// generateBasesFile returns a file that imports a package of each of bases. go mod tidy and go mod vendor
// disregard its build constraint, so they keep these modules although no build compiles the file.
func generateBasesFile(bases []manifest.BaseModule) string {
	var imports []string
	for _, base := range bases {
		imports = append(imports, fmt.Sprintf("\t_ %q\n", base.Package))
	}
	slices.Sort(imports)
	return "//go:build bubgen_bases\n\npackage main\n\n// These imports keep the versions of the manifest's bases in go.mod.\nimport (\n" +
		strings.Join(slices.Compact(imports), "") + ")\n"
}
