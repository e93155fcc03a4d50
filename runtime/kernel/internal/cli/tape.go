package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/transfer"
	"github.com/bubgen/bubgen/runtime/sessions"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Tapes implements the tape command.
type Tapes struct {
	Settings  *settings.Store
	Workspace string
	OpenStore func(context.Context) (tape.Store, error)
	// WithTapeLock calls f under the lock of the session that owns the tape name.
	WithTapeLock func(ctx context.Context, name string, f func(context.Context) error) error
	// ResolvePath makes a path argument absolute.
	ResolvePath func(path string) string
}

// NewCommand returns the tape command.
func (t Tapes) NewCommand() *cobra.Command {
	group := bub.CommandGroup(new(cobra.Command), "tape", "Read the history, and move it between stores")
	group.AddCommand(t.newListCommand(), t.newSessionsCommand(), t.newShowCommand(), t.newExportCommand(), t.newImportCommand())
	return group
}

// withStore returns a RunE function that calls run with the tape store. It fails unless the store is persistent.
func (t Tapes) withStore(run func(c *cobra.Command, store tape.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		// An invalid setting is ignored, which could select the wrong store.
		if err := t.Settings.Err(); err != nil {
			return &bub.Error{Kind: bub.ErrorConfig, Err: err}
		}
		store, err := t.OpenStore(c.Context())
		if err != nil {
			return err
		}
		if _, inMemory := store.(*tape.Memory); inMemory {
			return errors.New("tapes are not persisted: this agent was built without a tape store")
		}
		return run(c, store, args)
	}
}

func (t Tapes) newListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tapes of every workspace, each with its session",
		Args:  cobra.NoArgs,
		RunE: t.withStore(func(c *cobra.Command, store tape.Store, _ []string) error {
			out := bufio.NewWriter(c.OutOrStdout())
			for name, err := range store.List(c.Context()) {
				if err != nil {
					return errors.Join(err, out.Flush())
				}
				if session := sessions.ReadLabel(c.Context(), store, name).ID; session != "" {
					name += "\t" + formatCell(string(session))
				}
				fmt.Fprintln(out, name)
			}
			return out.Flush()
		}),
	}
}

func (t Tapes) newShowCommand() *cobra.Command {
	var query tape.Query
	var asJSON bool
	c := &cobra.Command{
		Use:   "show [SESSION|TAPE]",
		Short: "Print a tape (default: the run command's session)",
		Args:  cobra.MaximumNArgs(1),
		RunE: t.withStore(func(c *cobra.Command, store tape.Store, args []string) error {
			name, err := sessions.FindTape(c.Context(), store, t.Workspace, append(args, string(sessions.GetDefaultID(store, t.Workspace, unscopedSession)))[0])
			if err != nil {
				return err
			}
			out := bufio.NewWriter(c.OutOrStdout())
			encoder := json.NewEncoder(out)
			encoder.SetEscapeHTML(false)
			for e, err := range store.Read(c.Context(), name, query) {
				if err == nil && asJSON {
					err = encoder.Encode(e)
				} else if err == nil {
					err = printEntry(out, e)
				}
				if err != nil {
					return errors.Join(err, out.Flush())
				}
			}
			return out.Flush()
		}),
	}
	c.Flags().BoolVar(&query.FromLastAnchor, "context", false, "start at the last anchor")
	c.Flags().StringVar(&query.Text, "search", "", "show only the entries that contain this `text`")
	c.Flags().BoolVar(&asJSON, "json", false, "print each entry as a line of JSON")
	return c
}

func printEntry(w io.Writer, e tape.Entry) error {
	var payload struct {
		Role    string
		Content string
		Data    json.RawMessage
	}
	_ = json.Unmarshal(e.Payload, &payload) // Fields of another type stay empty.
	title, body := string(e.Kind), e.Text()
	switch {
	case payload.Role != "":
		title, body = payload.Role, strings.TrimPrefix(body, payload.Role+"\n")
	case e.Name() != "":
		title, body = title+" "+e.Name(), strings.TrimPrefix(body, e.Name())
		if payload.Data != nil {
			body = string(payload.Data)
		}
	}
	text := fmt.Sprintf("#%d  %s  %s", e.ID, e.Date, title)
	if body = strings.TrimSpace(body); body != "" {
		text += "\n    " + strings.ReplaceAll(body, "\n", "\n    ")
	}
	_, err := fmt.Fprintln(w, stripControlCharacters(text))
	return err
}

// stripControlCharacters removes control characters from text, because tapes hold untrusted input that could contain terminal escape sequences.
func stripControlCharacters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func (t Tapes) newExportCommand() *cobra.Command {
	var asMarkdown bool
	c := &cobra.Command{
		Use:   "export [SESSION|TAPE]...",
		Short: "Write tapes and their sidecars to standard output (default: all tapes)",
		RunE: t.withStore(func(c *cobra.Command, store tape.Store, args []string) error {
			names, err := tape.Collect(store.List(c.Context()))
			if err != nil {
				return err
			}
			selected := make([]string, len(args))
			for i, sessionOrName := range args {
				if selected[i], err = sessions.FindTape(c.Context(), store, t.Workspace, sessionOrName); err != nil {
					return err
				}
			}
			if len(selected) > 0 {
				names = slices.DeleteFunc(names, func(name string) bool {
					return !slices.Contains(selected, name) && !slices.Contains(selected, transfer.GetMainTapeName(name))
				})
			}
			if asMarkdown {
				return exportMarkdown(c, store, names)
			}
			return transfer.Export(c.Context(), c.OutOrStdout(), store, store.Scope(t.Workspace), names)
		}),
	}
	c.Flags().BoolVar(&asMarkdown, "markdown", false, "write the conversations as Markdown, which cannot be imported")
	return c
}

func (t Tapes) newImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add exported tapes to this agent's store",
		Long: `Import the output of tape export from FILE or standard input. Tapes of the
exporting workspace are renamed for this workspace. Only missing entries are added,
so an import can be repeated.`,
		Args: cobra.MaximumNArgs(1),
		RunE: t.withStore(func(c *cobra.Command, store tape.Store, args []string) error {
			in := c.InOrStdin()
			if len(args) > 0 && args[0] != "-" {
				file, err := os.Open(t.ResolvePath(args[0]))
				if err != nil {
					return err
				}
				defer file.Close()
				in = file
			}
			importer := transfer.Importer{Store: store, Scope: store.Scope(t.Workspace), WithTapeLock: t.WithTapeLock}
			summary, err := importer.Import(c.Context(), textfile.NewReader(in))
			if err == nil || summary.TapeCount > 0 {
				fmt.Fprintf(c.OutOrStdout(), "tapes: %d, entries added: %d\n", summary.TapeCount, summary.AddedEntryCount)
			}
			if summary.ForeignTapeCount > 0 {
				fmt.Fprintf(c.ErrOrStderr(), "Tapes of other workspaces, which keep their names: %d. To make a workspace's tapes this one's, export with -w.\n", summary.ForeignTapeCount)
			}
			return err
		}),
	}
}
