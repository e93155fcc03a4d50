module github.com/bubgen/bubgen/tools/modeltable

go 1.27.0

require charm.land/catwalk v0.52.86

require github.com/charmbracelet/x/etag v0.2.0 // indirect
