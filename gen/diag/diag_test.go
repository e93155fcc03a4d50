package diag_test

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/bubgen/bubgen/gen/diag"
)

func newExampleList() (l diag.List) {
	l.Errorf(diag.UnknownPlugin, diag.Pos{File: "bub.toml", Line: 2, Col: 12}, "unknown plugin").SuggestOneOf("ecko", []string{"echo"})
	l.Warnf(diag.UncalledHook, diag.FileStart("a.go"), "first\nsecond").Notef(diag.FileStart("b.go"), "declared here")
	return l
}

func ExamplePrinter_WriteText() {
	diag.Printer{}.WriteText(os.Stdout, newExampleList())
	// Output:
	// a.go:1:1: warning: first [uncalled-hook]
	//     second
	//     b.go:1:1: declared here
	// bub.toml:2:12: unknown plugin [unknown-plugin]
	//     did you mean echo?
}

func ExamplePrinter_WriteGitHub() {
	diag.Printer{}.WriteGitHub(os.Stdout, newExampleList())
	// Output:
	// ::warning file=a.go,line=1,col=1,title=uncalled-hook::first%0Asecond%0Ab.go:1:1: declared here
	// ::error file=bub.toml,line=2,col=12,title=unknown-plugin::unknown plugin%0Adid you mean echo?
}

func ExamplePrinter_ToRecords() {
	for _, record := range (diag.Printer{}).ToRecords(newExampleList()) {
		_ = json.NewEncoder(os.Stdout).Encode(record)
	}
	// Output:
	// {"file":"a.go","line":1,"column":1,"severity":"warning","code":"uncalled-hook","message":"first\nsecond","related":[{"file":"b.go","line":1,"column":1,"message":"declared here"}]}
	// {"file":"bub.toml","line":2,"column":12,"severity":"error","code":"unknown-plugin","message":"unknown plugin","fix":"did you mean echo?","edit":{"file":"bub.toml","line":2,"column":12,"old_text":"ecko","new_text":"echo"}}
}

func TestSuggestSetsEditOnlyForOneCloseCandidate(t *testing.T) {
	for _, c := range []struct {
		name        string
		candidates  []string
		expectedFix string
		expected    *diag.Edit
	}{
		{"sqlit", []string{"echo", "sqlite", "sqlite"}, "did you mean sqlite?", &diag.Edit{OldText: "sqlit", NewText: "sqlite"}},
		{"file", []string{"files", "filer"}, "did you mean files?", nil},
		{"a", []string{"b"}, "did you mean b?", nil},
		{"postgres", []string{"echo"}, "fallback", nil},
	} {
		if d := new(diag.Diagnostic).Suggest(c.name, c.candidates, "fallback"); d.Fix != c.expectedFix || !reflect.DeepEqual(d.Edit, c.expected) {
			t.Errorf("%s: got %q and %+v, expected %q and %+v", c.name, d.Fix, d.Edit, c.expectedFix, c.expected)
		}
	}
}
