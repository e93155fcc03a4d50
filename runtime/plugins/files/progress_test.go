package files_test

import (
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/plugins/files"
)

func TestEditReportsTheChange(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("a.txt", "one\n")
	var got bub.FileChange
	ctx := bub.WithProgressObserver(t.Context(), func(progress bub.ToolProgress) { got = *progress.Change })
	_, err := d.plugin.Edit(ctx, d.state, files.EditArgs{Path: "a.txt", Old: "one", New: "two"})
	if expected := (bub.FileChange{Path: d.resolvePath("a.txt"), Old: "one\n", New: "two\n"}); err != nil || got != expected {
		t.Errorf("got %+v, %v, expected %+v", got, err, expected)
	}
}
