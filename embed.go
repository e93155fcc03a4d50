// Package bubgen holds the version of the bubgen command and the files that it
// embeds: the runtime's source and the shipped distributions.
package bubgen

import "embed"

// Module is the module path under which projects import the runtime.
const Module = "github.com/bubgen/bubgen"

// Source holds the runtime without its tests, the internal packages that it
// imports, the module files, and the manifests and scenarios of the shipped distributions.
//
// An embed pattern cannot exclude files, so each directory depth has five patterns.
// Each matches the names that differ from "_test" in one of their last five characters.
//
//go:embed runtime/*/*[^t].go runtime/*/*[^s]?.go runtime/*/*[^e]??.go runtime/*/*[^t]???.go runtime/*/*[^_]????.go
//go:embed runtime/*/*/*[^t].go runtime/*/*/*[^s]?.go runtime/*/*/*[^e]??.go runtime/*/*/*[^t]???.go runtime/*/*/*[^_]????.go
//go:embed runtime/*/*/*/*[^t].go runtime/*/*/*/*[^s]?.go runtime/*/*/*/*[^e]??.go runtime/*/*/*/*[^t]???.go runtime/*/*/*/*[^_]????.go
//go:embed runtime/*/*/*/*/*[^t].go runtime/*/*/*/*/*[^s]?.go runtime/*/*/*/*/*[^e]??.go runtime/*/*/*/*/*[^t]???.go runtime/*/*/*/*/*[^_]????.go
//go:embed internal/*/*[^t].go internal/*/*[^s]?.go internal/*/*[^e]??.go internal/*/*[^t]???.go internal/*/*[^_]????.go
//go:embed all:runtime/plugins/*/skills runtime/plugins/*/*.sql runtime/plugins/*/schema/*.sql
//go:embed go.mod go.sum distros/*/bub.toml distros/*/tests/*.toml
var Source embed.FS
