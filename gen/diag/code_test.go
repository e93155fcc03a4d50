package diag_test

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

// findCodes returns the first submatch of each match of pattern in the file at path.
func findCodes(t *testing.T, path, pattern string) (codes []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		if slices.Contains(codes, match[1]) {
			t.Errorf("%s has the code %s twice", path, match[1])
		}
		codes = append(codes, match[1])
	}
	if codes == nil {
		t.Fatalf("%s has no codes", path)
	}
	return codes
}

func TestDocsListExactlyTheDeclaredCodes(t *testing.T) {
	declared := findCodes(t, "code.go", `Code = "(.*)"`)
	documented := findCodes(t, "../../docs/diagnostics.md", "(?m)^\\| `([a-z-]+)` \\| \\S")
	for _, code := range declared {
		if !slices.Contains(documented, code) {
			t.Errorf("docs/diagnostics.md has no row for the code %s", code)
		}
	}
	for _, code := range documented {
		if !slices.Contains(declared, code) {
			t.Errorf("docs/diagnostics.md lists the undeclared code %s", code)
		}
	}
}
