package notices

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
)

func TestReadFilesCoversOnlyLinkedPackages(t *testing.T) {
	root, tree := t.TempDir(), fstest.MapFS{}
	for _, name := range []string{
		"LICENSE", "NOTICE.txt", "README.md", "license.go", "notice_test.go", "licenses/readme",
		"third/Licence.md", "third/linked/COPYING.LESSER", "third/linked/SQLITE-LICENSE", "third/unused/LICENSE",
	} {
		tree[name] = &fstest.MapFile{Data: []byte("\uFEFFone\r\ntwo")}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	files, err := ReadFiles(root, "third/linked")
	var expected []File
	for _, name := range []string{"LICENSE", "NOTICE.txt", "third/Licence.md", "third/linked/COPYING.LESSER", "third/linked/SQLITE-LICENSE"} {
		expected = append(expected, File{name, "one\ntwo"})
	}
	if err != nil || !slices.Equal(files, expected) {
		t.Errorf("got %q, %v; expected %q", files, err, expected)
	}
}

func TestIdentifierReusesCachedResult(t *testing.T) {
	identifier := Identifier{CacheDir: t.TempDir()}
	c := Component{Files: []File{{"LICENSE", "See https://www.apache.org/licenses/LICENSE-2.0 for the terms."}}}
	first := identifier.ListLicenses(c)
	entries, _ := os.ReadDir(identifier.CacheDir)
	if !slices.Equal(first, []string{"Apache-2.0"}) || len(entries) != 1 {
		t.Fatalf("got %v and the cache entries %v", first, entries)
	}
	err := os.WriteFile(filepath.Join(identifier.CacheDir, entries[0].Name()), []byte("Cached"), 0o600)
	if second := identifier.ListLicenses(c); err != nil || !slices.Equal(second, []string{"Cached"}) {
		t.Errorf("got %v, %v; expected the cached identifier", second, err)
	}
}

func TestNoticeAloneIsNoLicense(t *testing.T) {
	if (Component{Files: []File{{Path: "NOTICE"}, {Path: "PATENTS"}}}).HasLicense() || !(Component{Files: []File{{Path: "a/UNLICENSE"}}}).HasLicense() {
		t.Error("HasLicense must depend on a licence file, not on any notice")
	}
}
