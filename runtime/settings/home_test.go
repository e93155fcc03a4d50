package settings_test

import (
	"fmt"
	"path/filepath"

	"github.com/bubgen/bubgen/runtime/settings"
)

func ExampleExpandHome() {
	getenv := func(string) string { return "/home/ada" } // In a plugin: host.Settings().Getenv.
	for _, path := range []string{"~", "~/notes", "~ann/notes", "notes/~"} {
		path, err := settings.ExpandHome(path, getenv)
		fmt.Println(filepath.ToSlash(path), err)
	}
	// Output:
	// /home/ada <nil>
	// /home/ada/notes <nil>
	// ~ann/notes <nil>
	// notes/~ <nil>
}
