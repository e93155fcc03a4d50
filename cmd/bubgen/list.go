package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/catalog"
	"github.com/bubgen/bubgen/gen/project"
)

func (a *app) newListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list hooks|plugins|distros",
		Short: "Show the hooks, the built-in plugins or the shipped distributions",
		Long: `Show the hooks, the built-in plugins or the shipped distributions.
In a directory with a manifest, the hooks include those that its plugins declare.`,
		ValidArgs: []string{"hooks", "plugins", "distros"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return errors.New("expected one argument: hooks, plugins or distros")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "plugins":
				return printItems(catalog.ListPlugins())
			case "distros":
				return printItems(catalog.ListDistros())
			}
			hooks, err := project.ListHooks(cmd.Context(), a.options)
			for _, h := range hooks {
				fmt.Printf("%s (%s)\n    %s\n    func %s\n", h.Name, h.Spec.Table, h.Spec.Doc, h.Spec.FormatSignature(""))
			}
			return err
		},
	}
}

func printItems(items []catalog.Item) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, item := range items {
		fmt.Fprintf(table, "%s\t%s\n", item.Name, item.Summary)
	}
	return table.Flush()
}
