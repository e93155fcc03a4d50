package kernel_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/tape"
)

func TestDoctorReportsEachProblemWithItsFix(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "config.yml"), []byte("max_turn: 3\ncolour: red\nverbose: loud\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	exit := bubtest.Execute(t, kernel.Distribution{}, []string{"doctor"}, bubtest.Home(home), bubtest.Env("ACME_X_API_KEY", "marker-0123456789"), bubtest.Hooks(func(h *bub.Hooks) {
		h.ProvideTapeStore = func(context.Context, bub.NoArgs) (tape.Store, error) { return nil, errors.New("disk is missing") }
		h.DiagnoseSetup = func(context.Context, bub.NoArgs) ([][]bub.Finding, error) {
			return [][]bub.Finding{{{Subject: "jira", Severity: bub.SeverityError, Detail: "marker-0123456789 has expired", Fix: "sign in"}}}, nil
		}
	}))
	assertEqual(t, exit.Code, 1)
	assertContains(t, strings.Join(strings.Fields(exit.Stdout), " "), "error settings", "verbose", "did you mean max_turns?", "colour is not a setting of acme",
		"error tape store disk is missing fix:", "ok record store", "error jira [secret] has expired fix: sign in")
	assertContains(t, exit.Stderr, "3 of 6 checks failed")
}

func TestDoctorSucceedsWithWarnings(t *testing.T) {
	exit := bubtest.Execute(t, kernel.Distribution{}, []string{"doctor"})
	assertEqual(t, exit.Code, 0)
	assertContains(t, exit.Stdout, "every value is valid", "history is kept in memory")
}

func TestPluginCommandReplacesDoctor(t *testing.T) {
	exit := bubtest.Execute(t, kernel.Distribution{}, []string{"doctor"}, bubtest.Hooks(func(h *bub.Hooks) {
		h.RegisterCLICommands = func(_ context.Context, in bub.CommandArgs) error {
			in.Root.AddCommand(&cobra.Command{Use: "doctor", Run: func(c *cobra.Command, _ []string) { c.Print("from the plugin") }})
			return nil
		}
	}))
	assertEqual(t, exit.Stdout, "from the plugin")
}
