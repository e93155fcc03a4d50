package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/skill"
)

// defaultVersion is shown if the manifest has no version.
const defaultVersion = "dev"

// NewHooksCommand returns the hooks command. formatHooks returns its output.
func NewHooksCommand(formatHooks func() string) *cobra.Command {
	return &cobra.Command{
		Use:   "hooks",
		Short: "List each hook's plugins in call order",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			_, err := io.WriteString(c.OutOrStdout(), formatHooks())
			return err
		},
	}
}

// NewVersionCommand returns the version command. It sets the Module and Version of plugins.
func NewVersionCommand(brand bub.Brand, revision string, plugins []PluginReport, skills []skill.Skill) *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if !asJSON {
				_, err := fmt.Fprintln(c.OutOrStdout(), brand.Name, c.Root().Version)
				return err
			}
			if build, ok := debug.ReadBuildInfo(); ok {
				resolveModules(plugins, build)
			}
			skillReports := []skillReport{}
			for _, s := range skills {
				skillReports = append(skillReports, skillReport{s.Name, s.Description, s.Sum})
			}
			return printJSON(c.OutOrStdout(), buildReport{
				Name: brand.Name, Version: c.Root().Version, Revision: revision, Description: brand.Description,
				Go: runtime.Version(), Target: runtime.GOOS + "/" + runtime.GOARCH, Plugins: plugins, Skills: skillReports,
			})
		},
	}
	c.Flags().BoolVar(&asJSON, "json", false, "also list the plugins with their modules, and the built-in skills, as JSON")
	return c
}

type (
	buildReport struct {
		Name        string         `json:"name"`
		Version     string         `json:"version"`
		Revision    string         `json:"revision,omitempty"`
		Description string         `json:"description,omitempty"`
		Go          string         `json:"go"`
		Target      string         `json:"target"`
		Plugins     []PluginReport `json:"plugins"`
		Skills      []skillReport  `json:"skills"`
	}
	// A PluginReport is a plugin's entry in the output of version --json.
	PluginReport struct {
		Name    string `json:"name"`
		Package string `json:"package"`
		Module  string `json:"module,omitempty"`
		Version string `json:"version,omitempty"`
	}
	skillReport struct {
		Name        string `json:"name"`
		Description string `json:"description"`
		SHA256      string `json:"sha256"`
	}
)

// resolveModules assigns each of plugins the module of build whose path is the longest prefix of its package.
func resolveModules(plugins []PluginReport, build *debug.BuildInfo) {
	for _, m := range append(slices.Clone(build.Deps), &build.Main) {
		for i := range plugins {
			if p := &plugins[i]; strings.HasPrefix(p.Package+"/", m.Path+"/") && len(m.Path) > len(p.Module) {
				p.Module, p.Version = m.Path, m.Version
				if m.Replace != nil && m.Replace.Sum != "" { // A directory replacement has no checksum or version.
					p.Version = m.Replace.Version
				}
			}
		}
	}
}
