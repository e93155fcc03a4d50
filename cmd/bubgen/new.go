package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/edit"
	"github.com/bubgen/bubgen/gen/scaffold"
)

func (a *app) newScaffoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new",
		Short: "Create a plugin, a skill or a scenario",
		Args:  cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("expected a subcommand: plugin, skill or test")}
		},
	}
	cmd.AddCommand(a.newPluginCommand(), a.newSkillCommand(), a.newScenarioCommand())
	return cmd
}

func (a *app) newPluginCommand() *cobra.Command {
	var plugin scaffold.Plugin
	cmd := &cobra.Command{
		Use:   "plugin NAME",
		Short: "Create a plugin with a passing test in plugins/NAME, and list it",
		Long: `Create a plugin with a passing test in plugins/NAME and a scenario in tests/NAME.toml,
and list it in the manifest.

The stub of a hook or a channel has no effect until it is edited. Without --hook,
--tool or --channel, the plugin implements ` + scaffold.DefaultHook + `.`,
		Example:           "  bubgen new plugin guard --hook BeforeToolCall\n  bubgen new plugin weather --tool weather.forecast --module example.com/you/weather",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				plugin.Name = args[0]
			} else if err := a.promptForPlugin(cmd.Context(), &plugin); err != nil {
				return err
			}
			if err := plugin.Validate(); err != nil {
				return usageError{err}
			}
			return a.runScaffold(cmd, func(e *edit.Editor) ([]string, error) { return e.CreatePlugin(cmd.Context(), plugin) })
		},
	}
	cmd.Flags().StringSliceVar(&plugin.Hooks, "hook", nil, "implement `HOOK`, the kernel's or a listed plugin's; may be repeated")
	cmd.Flags().StringSliceVar(&plugin.Tools, "tool", nil, "declare the tool `NAME`; may be repeated")
	cmd.Flags().BoolVar(&plugin.Channel, "channel", false, "provide a channel")
	cmd.Flags().StringVar(&plugin.Module, "module", "", "create it as module `PATH`, which can be tested and published on its own")
	registerFlagCompletion(cmd, "hook", a.completeHook)
	registerFlagCompletion(cmd, "tool", cobra.NoFileCompletions)
	registerFlagCompletion(cmd, "module", cobra.NoFileCompletions)
	return cmd
}

func (a *app) newSkillCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "skill NAME",
		Short:             "Create a skill in skills/NAME, and list it",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := a.getSkillName(cmd.Context(), args)
			if err != nil {
				return err
			}
			if err := scaffold.CheckSkillName(name); err != nil {
				return usageError{err}
			}
			return a.runScaffold(cmd, func(e *edit.Editor) ([]string, error) { return e.CreateSkill(cmd.Context(), name) })
		},
	}
}

func (a *app) newScenarioCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "test NAME",
		Short:             "Create a passing scenario in tests/NAME.toml",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := scaffold.CheckScenarioName(args[0]); err != nil {
				return usageError{err}
			}
			return a.runScaffold(cmd, func(e *edit.Editor) ([]string, error) { return e.CreateScenario(args[0]) })
		},
	}
}

// runScaffold calls create with an editor, and prints the paths that it returns.
func (a *app) runScaffold(cmd *cobra.Command, create func(*edit.Editor) ([]string, error)) error {
	return a.withEditor(cmd, func(e *edit.Editor) error {
		paths, err := create(e)
		if err == nil {
			a.printPaths(paths)
		}
		return err
	})
}
