package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/files"
)

// startTurn returns d with a new turn state and a new plugin, as in a later process.
func (d testFixture) startTurn() testFixture {
	d.plugin, d.state = files.New(files.Config{}, d.host), d.host.State(bubtest.Message(""))
	return d
}

func (d testFixture) callUndo(force bool) string {
	d = d.startTurn()
	return filepath.ToSlash(formatResult(d.plugin.Undo(d.state, files.UndoArgs{Force: force})))
}

func TestUndoRestoresOnlyLastTurn(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile("main.go", "one \xff\r\n")
	d.callWrite("earlier", "kept")
	d = d.startTurn()
	subagent := d
	subagent.state = d.state.Clone()
	subagent.state.Session = "temp/subagent"
	subagent.callEdit("main.go", "one", "two", 0)
	d.callEdit("main.go", "two", "three", 0)
	d.callWrite("new/dir/a", "")
	d.callWrite("new/dir/b", "b")
	d.startTurn().callEdit("main.go", "absent", "x", 0)

	other := d.startTurn()
	other.state.Session = "other"
	d.assertSubstring(formatResult(other.plugin.Undo(other.state, files.UndoArgs{})), "nothing to undo")
	d.assertText(d.callUndo(false), "removed new/dir/a\nremoved new/dir/b\nrestored main.go")
	d.assertText(d.readContent("main.go"), "one \xff\r\n")
	d.assertText(d.callRead("."), "earlier\nmain.go")
	d.assertSubstring(d.callUndo(false), "nothing to undo")
}

func TestUndoRefusesFilesWithOtherChanges(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	for _, name := range []string{"after", "between", "deleted", "unchanged"} {
		d.createFile(name, "old")
		d.callEdit(name, "old", "new", 0)
	}
	d.callWrite("created", "new")
	for _, name := range []string{"after", "between", "created"} {
		d.createFile(name, "new, edited")
	}
	d.callEdit("between", "new", "newer", 0)
	d.requireNoError(os.Remove(d.resolvePath("deleted")))

	if got := d.callUndo(false); !strings.HasPrefix(got, "error: after was not") || strings.Count(got, "other changes") != 4 {
		t.Errorf("got %q, expected an error for 4 files", got)
	}
	d.assertText(d.callGrep(".", "", ""), "after:1:new, edited\nbetween:1:newer, edited\ncreated:1:new, edited\nunchanged:1:old")
	d.assertText(d.callUndo(true), "removed created\nrestored after\nrestored between\nrestored deleted")
	d.assertText(d.callGrep(".", "", ""), "after:1:old\nbetween:1:old\ndeleted:1:old\nunchanged:1:old")
}

func TestExpiredUndoLogIsRemoved(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.callWrite("a", "1")
	logs, _ := filepath.Glob(filepath.Join(d.host.Home(), "undo", "*"))
	d.requireNoError(os.Chtimes(logs[0], time.Time{}, time.Now().AddDate(0, 0, -15)))
	other := d.startTurn()
	other.state.Session = "other"
	other.callWrite("b", "2")
	d.assertSubstring(d.callUndo(false), "nothing to undo")
}

func TestWriteSucceedsWithoutUndoLog(t *testing.T) {
	d := newTestFixture(t, files.Config{})
	d.createFile(filepath.Join(d.host.Home(), "undo"), "not a directory")
	d.assertText(d.callWrite("a", "1"), "wrote 1 bytes to a")
	d.assertSubstring(strings.Join(d.state.TakeNotices(), "\n"), ",undo cannot restore a")
}
