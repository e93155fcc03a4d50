package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/tape"
)

// maxListedRunes limits the first message in the list of sessions.
const maxListedRunes = 60

func (t Tapes) newSessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sessions",
		Short: "List the sessions of every workspace, most recent first",
		Args:  cobra.NoArgs,
		RunE: t.withStore(func(c *cobra.Command, store tape.Store, _ []string) error {
			summaries, err := sessions.List(c.Context(), store, t.Workspace, nil)
			out := tabwriter.NewWriter(c.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(out, "UPDATED\tSESSION OR TAPE\tWORKSPACE\tFIRST MESSAGE")
			for _, s := range summaries {
				argument := s.TapeName // The commands accept a session's ID only in its own workspace.
				if tape.Name(store, t.Workspace, string(s.ID)) == s.TapeName {
					argument = string(s.ID)
				}
				fmt.Fprintf(out, "%s\t%s\t%s\t%.*s\n",
					s.FormatDate(), formatCell(argument), formatCell(cmp.Or(s.Workspace, "-")), maxListedRunes, formatCell(s.FirstMessage))
			}
			return errors.Join(err, out.Flush())
		}),
	}
}

// formatCell returns untrusted text on one line, without control characters.
func formatCell(text string) string { return tools.CollapseWhitespace(stripControlCharacters(text)) }

// exportMarkdown prints the conversations on the session tapes among names.
func exportMarkdown(c *cobra.Command, store tape.Store, names []string) error {
	out := bufio.NewWriter(c.OutOrStdout())
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !sessions.IsSessionTape(name) }) {
		if err := sessions.WriteMarkdown(c.Context(), controlStripper{out}, store, name); err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	return out.Flush()
}

// A controlStripper applies stripControlCharacters to each write, which must hold whole runes.
type controlStripper struct{ out io.Writer }

func (s controlStripper) Write(p []byte) (int, error) {
	_, err := io.WriteString(s.out, stripControlCharacters(string(p)))
	return len(p), err
}
