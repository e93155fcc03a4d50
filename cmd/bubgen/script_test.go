package main

import (
	"flag"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bubgen/bubgen/internal/testkit/scripttest"
)

var update = flag.Bool("update", false, "rewrite the golden files in the scripts")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"bubgen": main}) }

// TestScripts runs the end-to-end scripts in testdata/script.
func TestScripts(t *testing.T) { scripttest.Run(t, "script", *update) }

// TestDiagnostics compares each diagnostic with its golden file.
func TestDiagnostics(t *testing.T) { scripttest.Run(t, "diagnostics", *update) }
