package cli

import (
	"context"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Gateway implements the gateway command.
type Gateway struct {
	Settings     *settings.Store
	LogLevel     *slog.LevelVar
	Serve        func(ctx context.Context, channels ...string) error
	ListChannels func(context.Context) (gateway.Channels, error)
}

// NewCommand returns the gateway command.
func (g Gateway) NewCommand() *cobra.Command {
	const flagName = "enable-channel"
	var names []string
	c := &cobra.Command{
		Use:   "gateway",
		Short: "Run the channels until stopped",
		Long: `Run the channels that the enabled_channels setting names, until SIGINT or SIGTERM.
Running turns may then finish; a second signal ends the process immediately.`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			g.LogLevel.Set(min(g.LogLevel.Level(), slog.LevelInfo))
			if len(names) > 0 {
				if err := g.Settings.Override("enabled_channels", strings.Join(names, ","), "--"+flagName); err != nil {
					return err
				}
			}
			return g.Serve(c.Context())
		},
	}
	c.Flags().StringArrayVar(&names, flagName, nil, "run the channel with this `name` instead of enabled_channels; may be repeated")
	_ = c.RegisterFlagCompletionFunc(flagName, func(c *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		channels, _ := g.ListChannels(c.Context()) // An error gives no completions.
		return channels.Names(), cobra.ShellCompDirectiveNoFileComp
	})
	return c
}
