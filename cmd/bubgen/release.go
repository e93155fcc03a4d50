package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/release"
	"github.com/bubgen/bubgen/gen/release/image"
	"github.com/bubgen/bubgen/gen/release/signing"
)

func (a *app) newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release [MANIFEST]...",
		Short: "Build an archive and an SBOM for each target, and their checksums, in dist/",
		Example: `  bubgen release ./... --locked --version v1.4.0
  bubgen release --sign cosign.key --revision "$(git rev-parse HEAD)"
  bubgen release --image --push registry.example.com/team`,
	}
	var (
		options      release.Options
		imageOptions image.Options
		buildImage   bool
		keyFile      string
	)
	cmd.Flags().StringVarP(&options.Dir, "output", "o", "dist", "write the files into `DIR`")
	cmd.Flags().StringVar(&options.Version, "version", "", "release as `VERSION`, instead of the manifest's version")
	cmd.Flags().StringVar(&options.Revision, "revision", "", "record `COMMIT` as the source in the binary, the provenance and the image")
	cmd.Flags().StringVar(&keyFile, "sign", "", "sign the checksums, the provenance and pushed images with the key in `KEY_FILE`")
	cmd.Flags().BoolVar(&buildImage, "image", false, "also build a multi-platform OCI image")
	cmd.Flags().StringVar(&imageOptions.Base, "base", "", "build the image on `IMAGE`, for an agent that needs a shell; implies --image")
	cmd.Flags().StringVar(&imageOptions.Push, "push", "", "push the image to `REGISTRY`/NAME:VERSION, instead of writing a file; implies --image")
	a.addGenerateFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// In a CI pipeline, an empty value usually comes from an unset variable.
		for _, name := range []string{"output", "version", "revision", "sign", "base", "push"} {
			if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
				return usageError{fmt.Errorf("--%s is empty", name)}
			}
		}
		if buildImage || imageOptions != (image.Options{}) {
			options.Image = &imageOptions
		}
		if err := options.Validate(); err != nil {
			return usageError{err}
		}
		var err error
		if options.Key, err = signing.LoadKeyFromEnvironment(keyFile); err != nil {
			return err
		}
		a.options.Env = os.Environ() // It no longer has the key's password.
		a.options.ForRelease = true
		return a.withProject(cmd.Context(), args, func(p *project.Project) error {
			var artifacts release.Result
			result, err := p.Analyze(cmd.Context())
			if err == nil {
				artifacts, err = p.Release(cmd.Context(), result, options)
			}
			a.printDiagnostics(result)
			a.newPrinter().WriteText(a.options.Progress, artifacts.Warnings)
			a.printPaths(artifacts.Files)
			for _, reference := range artifacts.Pushed {
				fmt.Println(reference)
			}
			return err
		})
	}
	return cmd
}
