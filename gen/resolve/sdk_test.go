package resolve

import (
	"bytes"
	"strings"
	"testing"

	"github.com/bubgen/bubgen"
	"github.com/bubgen/bubgen/gen/manifest"
)

func mustBuildTrimmedSDK(t *testing.T, plugin string) sdkFiles {
	t.Helper()
	sdk, err := buildTrimmedSDK([]string{manifest.BuiltinPackage(plugin)})
	if err != nil {
		t.Fatal(err)
	}
	return sdk
}

func TestEchoCopyIsAtMostHalfOfFullSDK(t *testing.T) {
	countLines := func(sdk sdkFiles) (lineCount int) {
		for _, content := range sdk {
			lineCount += bytes.Count(content, []byte("\n"))
		}
		return lineCount
	}
	full, err := readFullSDK()
	if err != nil {
		t.Fatal(err)
	}
	copyLines, fullLines := countLines(mustBuildTrimmedSDK(t, "echo")), countLines(full)
	if t.Logf("the copy has %d of %d lines", copyLines, fullLines); copyLines > fullLines/2 {
		t.Error("expected at most half")
	}
}

func TestTrimmedSDKResolvesEveryImport(t *testing.T) {
	for _, plugin := range manifest.Builtins() {
		sdk := mustBuildTrimmedSDK(t, plugin)
		filesByPackage := sdk.groupByPackage()
		if filesByPackage[manifest.BuiltinPackage(plugin)] == nil {
			t.Errorf("the copy for %s lacks that plugin", plugin)
		}
		goMod, err := parseSDKModFile()
		if err != nil {
			t.Fatal(err)
		}
		for name, content := range sdk {
			for _, pkg := range parseImports(content) {
				if strings.HasPrefix(pkg, bubgen.Module) && filesByPackage[pkg] == nil {
					t.Errorf("%s imports %s, which is not in the copy for %s", name, pkg, plugin)
				} else if provider := findProvider(goMod, pkg); !bytes.Contains(sdk["go.mod"], []byte(provider+" ")) {
					t.Errorf("%s imports %s, which the go.mod for %s does not require", name, pkg, plugin)
				}
			}
		}
	}
}

func TestIsNewerVersion(t *testing.T) {
	const earlier, later = "v0.0.0-20270101000000-aaaaaaaaaaaa", "v0.0.0-20270102000000-000000000000"
	for _, test := range []struct {
		version, running string
		expected         bool
	}{
		{later, earlier, true},
		{earlier, later, false},
		{"", earlier, false},
		{"v0.1.0", earlier, false},
		{"v0.2.0-dev", earlier, false},
		{"v0.2.0", earlier, true},
		{"v0.2.0", "v0.2.0-dev", true},
		{"v0.2.0-dev", "v0.1.1", true},
	} {
		if got := isNewerVersion(test.version, test.running); got != test.expected {
			t.Errorf("isNewerVersion(%q, %q) = %t, expected %t", test.version, test.running, got, test.expected)
		}
	}
}
