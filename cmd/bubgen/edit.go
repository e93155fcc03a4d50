package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/edit"
	"github.com/bubgen/bubgen/gen/explain"
	"github.com/bubgen/bubgen/gen/project"
)

func (a *app) newAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add PLUGIN[@VERSION]...",
		Short: "Add plugins to the manifest, and show what they provide",
		Long: `Add plugins to the manifest in the current directory, and show what they provide.

PLUGIN is a built-in plugin, a ./directory or a Go package. VERSION is a tag, a branch
or a commit, and is recorded in go.mod. A private module needs GOPRIVATE, as for go get.`,
		Example:           "  bubgen add sqlite ./plugins/guard example.com/bub-jira@v1.2.0",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeUnlistedPlugin,
	}
	accept := addAcceptFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withEditor(cmd, func(e *edit.Editor) error {
			all, err := e.AddPlugins(cmd.Context(), args, func(review edit.Review) error {
				if review.NeedsApproval {
					review.WriteText(os.Stdout)
				}
				return a.confirmReview(cmd.Context(), review, *accept)
			})
			for _, added := range all {
				fmt.Println(added)
				if explain.WritePluginSummary(os.Stdout, added.Plan, added.Plugin); added.Audit != nil {
					added.Audit.WriteReview(os.Stdout)
				}
			}
			return err
		})
	}
	return cmd
}

func (a *app) newRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove PLUGIN...",
		Short: "Remove plugins from the manifest and go.mod",
		Long: `Remove plugins, by name or entry, from go.mod and the manifest in the current directory.
An inherited plugin is added to the without list. A local plugin's directory is kept.
The plugin is also removed from locked and [order], and its settings are commented out.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeListedPlugin,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withEditor(cmd, func(e *edit.Editor) error {
				err := e.RemovePlugins(cmd.Context(), args)
				if err == nil {
					fmt.Println("removed", strings.Join(args, ", "))
				}
				return err
			})
		},
	}
}

func (a *app) newUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update [NAME[@VERSION]]...",
		Short: "Update published plugins, bases and git skills, and show what changes",
		Long: `Update published plugins and bases to the latest or a given version, and git skills to the
current commit of their refs. The default is all of them. If a plugin gains a hook, a tool or
a capability, nothing changes unless you confirm that at a terminal, or pass --accept.
In a plugin's own module, which has no manifest, update the SDK.`,
		ValidArgsFunction: a.completeListedPlugin,
	}
	accept := addAcceptFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && edit.IsPluginModule(a.options.Dir) {
			change, err := edit.UpdateSDK(cmd.Context(), a.options)
			if err == nil {
				fmt.Println(change)
			}
			return err
		}
		return a.withEditor(cmd, func(e *edit.Editor) error {
			return e.Update(cmd.Context(), args, func(review edit.Review) error {
				if review.WriteText(os.Stdout); review.Versions == nil && review.Skills == nil {
					fmt.Fprintln(os.Stderr, "nothing to update: the manifest lists no published plugin, base or git skill")
				}
				return a.confirmReview(cmd.Context(), review, *accept)
			})
		})
	}
	return cmd
}

// withEditor opens the manifest in the working directory, calls fn, and closes the editor.
func (a *app) withEditor(cmd *cobra.Command, fn func(*edit.Editor) error) error {
	e, err := edit.Open(cmd.Context(), a.options, a.printDiagnostics)
	if err != nil {
		return err
	}
	err = fn(e)
	if closeErr := e.Close(); closeErr != nil {
		return closeErr
	}
	if errors.Is(err, project.ErrDiagnostics) {
		fmt.Fprintf(os.Stderr, "bubgen: %s would result in these errors; no files were changed\n", strings.TrimPrefix(cmd.CommandPath(), "bubgen "))
	}
	return err
}
