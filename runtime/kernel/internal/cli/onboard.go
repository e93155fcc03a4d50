package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/kernel/internal/ask"
)

// NewOnboardCommand returns the onboard command, which prompts through the hook onboard, and checks the values
// of --set through the hook validate.
func (cfg Config) NewOnboardCommand(onboard hook.Each[bub.OnboardArgs], validate hook.Each[bub.NoArgs], toUserError func(error) error) *cobra.Command {
	var assignments []string
	c := &cobra.Command{
		Use:   "onboard",
		Short: "Configure the agent",
		Long: `Prompt for the settings that the agent needs, and add them to config.yml. Existing
content is preserved, and an empty answer keeps the value that is shown.
Answers may be piped in, one per line. With --set, there are no prompts.`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			switch {
			case len(assignments) > 0:
				err = cfg.Settings.Batch(func() error { return cfg.applyAssignments(c.Context(), assignments, validate, toUserError) })
			case cfg.WiringErr != nil:
				return bub.Errorf(bub.ErrorConfig, "%w\ninteractive onboarding is unavailable because plugin initialization failed; use \"%s onboard --set KEY=VALUE\"",
					cfg.WiringErr, c.Root().Name())
			case onboard == nil:
				_, err := fmt.Fprintf(c.OutOrStdout(), "No plugin has onboarding prompts. '%s config' lists the settings, and --set changes one.\n", c.Root().Name())
				return err
			default:
				err = cfg.Settings.Batch(func() error { return cfg.runOnboardingPrompts(c, onboard, toUserError) })
			}
			if err == nil {
				_, err = fmt.Fprintf(c.OutOrStdout(), "Saved %s\n", cfg.Settings.Path())
			}
			return err
		},
	}
	c.Flags().StringArrayVar(&assignments, "set", nil, "save `KEY=VALUE`, or remove KEY if VALUE is empty; may be repeated")
	return c
}

func (cfg Config) applyAssignments(ctx context.Context, assignments []string, validate hook.Each[bub.NoArgs], toUserError func(error) error) error {
	var errs []error
	for _, assignment := range assignments {
		key, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return UsageError{errors.New("--set takes KEY=VALUE")}
		}
		errs = append(errs, cfg.Settings.Set(key, value))
	}
	err := errors.Join(errs...)
	if err == nil && cfg.WiringErr == nil { // --set must be able to repair a setting that a plugin's constructor rejects.
		err = toUserError(validate.Call(ctx, bub.NoArgs{}))
	}
	if err != nil {
		return &bub.Error{Kind: bub.ErrorConfig, Err: err}
	}
	return nil
}

func (cfg Config) runOnboardingPrompts(c *cobra.Command, onboard hook.Each[bub.OnboardArgs], toUserError func(error) error) error {
	err := onboard.Call(c.Context(), bub.OnboardArgs{Settings: cfg.Settings, Asker: ask.New(c.InOrStdin(), c.ErrOrStderr())})
	if c.Context().Err() != nil {
		return errors.New("interrupted; nothing was saved")
	}
	if err != nil {
		return bub.Errorf(bub.KindOf(err), "%w; nothing was saved", toUserError(err))
	}
	return nil
}
