package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/watch"
)

func (a *app) newRunCommand() *cobra.Command {
	var shouldWatch bool
	cmd := &cobra.Command{
		Use:     "run [MANIFEST] -- ARGS",
		Short:   "Build an agent, then run it with ARGS",
		Example: `  bubgen run -- run "hello"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			manifests, agentArgs, err := a.splitAtDash(cmd, args)
			if err != nil {
				return err
			}
			a.options.Target = manifest.Target{OS: runtime.GOOS, Arch: runtime.GOARCH} // GOOS and GOARCH may name a system whose binaries cannot run here.
			if shouldWatch {
				return a.runWatchLoop(cmd.Context(), manifests, agentArgs)
			}
			var binaries []string
			err = a.withSingleBrand(cmd.Context(), manifests, func(p *project.Project) (err error) {
				binaries, _, err = a.buildProject(cmd.Context(), p, "")
				return err
			})
			if err != nil {
				return err
			}
			status, err := project.ExecBinary(binaries[0], agentArgs, a.options.Env)
			if err != nil {
				return fmt.Errorf("starting %s: %w", a.newPrinter().FormatPath(binaries[0]), err)
			}
			return exitStatus(status)
		},
	}
	cmd.Flags().BoolVar(&shouldWatch, "watch", false, "rebuild and restart the agent whenever a plugin, a skill or the manifest changes")
	a.addGenerateFlags(cmd)
	return cmd
}

// splitAtDash splits args at "--" into manifests and the agent's arguments.
func (a *app) splitAtDash(cmd *cobra.Command, args []string) (manifests, agentArgs []string, _ error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		dash = len(args)
	}
	if dash > 1 {
		return nil, nil, usageError{errors.New("too many arguments; put the agent's arguments after --")}
	}
	if len(args) == 1 && cmd.ArgsLenAtDash() < 0 { // As in "bubgen run chat".
		_, defaultErr := manifest.Find(a.options.Dir, ".")
		if _, argErr := manifest.Find(a.options.Dir, args[0]); defaultErr == nil && argErr != nil {
			return nil, nil, usageError{fmt.Errorf("manifest %s not found; to pass it to the agent, run: bubgen run -- %[1]s", args[0])}
		}
	}
	return args[:dash], args[dash:], nil
}

// runWatchLoop implements run --watch. It runs until ctx is canceled, which is not an error.
func (a *app) runWatchLoop(ctx context.Context, manifests, agentArgs []string) error {
	loop := watch.Loop{Args: agentArgs, Env: a.options.Env}
	loop.Build = func(ctx context.Context, log io.Writer) (binary string, discovered watch.Inputs) {
		a.options.Progress = log
		err := a.withSingleBrand(ctx, manifests, func(p *project.Project) error {
			binaries, result, err := a.buildProject(ctx, p, "")
			if discovered = p.ListInputs(result.Modules...); err == nil {
				binary = binaries[0]
			}
			return err
		})
		if err == nil {
			return binary, discovered
		}
		if ctx.Err() == nil {
			a.printError(err)
		}
		return "", discovered
	}
	err := a.withSingleBrand(ctx, manifests, func(p *project.Project) error {
		loop.Inputs = p.ListInputs()
		return nil
	})
	if err == nil {
		err = loop.Run(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
