// Package templates holds the text/template sources of the files that bubgen init and bubgen new write.
package templates

import "embed"

// Files has one directory each for a distribution (init), a plugin, a skill and a scenario.
//
//go:embed init plugin skill scenario
var Files embed.FS
