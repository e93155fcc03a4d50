package suggest_test

import (
	"fmt"

	"github.com/bubgen/bubgen/internal/suggest"
)

func ExampleFindClosestMatch() {
	known := []string{"echo", "fs.read", "max_calls"}
	for _, typed := range []string{"ehco", "FS_READ", "maxcall", "bash"} {
		match, ok := suggest.FindClosestMatch(typed, known)
		fmt.Printf("%s: %q %t\n", typed, match, ok)
	}
	// Output:
	// ehco: "echo" true
	// FS_READ: "fs.read" true
	// maxcall: "max_calls" true
	// bash: "" false
}
