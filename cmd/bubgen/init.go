package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/scaffold"
)

func (a *app) newInitCommand() *cobra.Command {
	var extends string
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Create an agent, named after its directory",
		Long: `Create an agent, named after its directory: a manifest, a README, a scenario, a .gitignore
and a GitHub Actions workflow. No file is overwritten.

Without --extends, the agent echoes its input, and needs no API key.`,
		Example:           "  bubgen init acme\n  bubgen init acme --extends bub",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := filepath.Abs(append(args, ".")[0])
			if err != nil {
				return err
			}
			d := scaffold.Distribution{Dir: dir}
			if extends != "" {
				if d.Extends, err = scaffold.ResolveBase(a.options.Dir, extends); err != nil {
					return err
				}
			}
			set, err := d.RenderFiles()
			if err == nil {
				_, err = set.Apply()
			}
			if err != nil {
				return err
			}
			a.printPaths(set.Paths())
			fmt.Fprintf(a.options.Progress, "created %s; in its directory, try: bubgen run -- %s\n", d.DeriveName(), suggestFirstCommand(d))
			return nil
		},
	}
	cmd.Flags().StringVar(&extends, "extends", "", "inherit from `NAME`: a shipped distribution, a manifest, or the import path of a base")
	registerFlagCompletion(cmd, "extends", completeManifest)
	return cmd
}

func suggestFirstCommand(d scaffold.Distribution) string {
	if d.Extends != "" {
		return "onboard"
	}
	return "run hello"
}

func (a *app) printPaths(paths []string) {
	for _, path := range paths {
		fmt.Println(a.newPrinter().FormatPath(path))
	}
}
