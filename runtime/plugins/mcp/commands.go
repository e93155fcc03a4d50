package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
)

// RegisterCLICommands adds mcp add, serve, list, remove, trust, login and logout.
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	bub.CommandGroup(root, "mcp", "Manage the agent's MCP servers").AddCommand(
		p.newAddCommand(),
		p.newServeCommand(),
		&cobra.Command{Use: "list", Short: "Connect to each server, and show its tools", Args: cobra.NoArgs, RunE: p.listServers},
		&cobra.Command{Use: "remove NAME", Short: "Remove a server", Args: cobra.ExactArgs(1), RunE: p.removeServer},
		&cobra.Command{Use: "trust", Short: "Approve the current content of the workspace's .mcp.json", Args: cobra.NoArgs, RunE: p.trustWorkspaceFile},
		p.newLoginCommand(),
		&cobra.Command{Use: "logout NAME", Short: "Delete a server's OAuth tokens", Args: cobra.ExactArgs(1), RunE: p.runLogout},
	)
}

func (p *Plugin) newAddCommand() *cobra.Command {
	var s Server
	var env, headers []string
	name := p.host.Brand().Name
	cmd := &cobra.Command{
		Use:   "add NAME (URL | -- COMMAND [ARG]...)",
		Short: "Add a server",
		Example: "  " + name + " mcp add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes\n" +
			"  " + name + " mcp add --header 'Authorization: Bearer ${DOCS_TOKEN}' docs https://example.com/mcp",
		// The server is parsed in Args, so that an invalid one is a usage error.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || args[0] == "" {
				return errors.New("expected NAME, followed by a URL or by -- COMMAND")
			}
			return s.parseArguments(args[1:], env, headers)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return p.editServers(cmd, "Added "+args[0]+" to", func(f *file) error {
				if f.hasServer(args[0]) {
					return bub.Errorf(bub.ErrorInvalidInput, "server %q already exists; remove it first, or choose another name", args[0])
				}
				return f.addServer(args[0], s)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Transport, "transport", "", "stdio, http or sse (by default, http for a URL and stdio for a command)")
	flags.StringArrayVar(&env, "env", nil, "environment variable for the command, as `NAME=VALUE`")
	flags.StringArrayVar(&headers, "header", nil, "HTTP header for the URL, as `'Name: value'`")
	flags.BoolVar(&s.Guests, "guests", false, "allow turns that no operator started to call its tools")
	return cmd
}

// parseArguments sets the fields of s from the arguments and flags of mcp add.
func (s *Server) parseArguments(target, env, headers []string) (err error) {
	if s.Transport == "" && strings.Contains(target[0], "://") {
		s.Transport = transportHTTP
	}
	switch local := s.resolveTransport() == transportStdio; {
	case local && len(headers) > 0:
		return errors.New("--header is for a URL; a command takes --env")
	case local:
		s.Command, s.Args = target[0], target[1:]
		s.Env, err = parsePairs(env, "=", "--env NAME=VALUE")
	case len(env) > 0 || len(target) > 1:
		return errors.New("--env and arguments are for a command; a URL takes --header")
	default:
		s.URL = target[0]
		s.Headers, err = parsePairs(headers, ":", "--header 'Name: value'")
	}
	return cmp.Or(err, s.validateTransport())
}

// parsePairs parses the values of a repeated flag as name-value pairs. The error omits the value, which may be a
// secret.
func parsePairs(flags []string, separator, form string) (map[string]string, error) {
	values := map[string]string{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, separator)
		if name = strings.TrimSpace(name); !ok || name == "" {
			return nil, fmt.Errorf("invalid flag value: expected %s", form)
		}
		values[name] = strings.TrimSpace(value)
	}
	return values, nil
}

func (p *Plugin) removeServer(cmd *cobra.Command, args []string) error {
	name := args[0]
	return p.editServers(cmd, "Removed "+name+" from", func(f *file) error {
		if f.hasServer(name) {
			return f.removeServer(name)
		}
		if _, ok := p.cfg.Servers[name]; ok {
			return bub.Errorf(bub.ErrorInvalidInput, `server %s is defined by the setting mcp.servers; to disable it, put %q: {"disabled": true} in %s`, name, name, f.path)
		}
		if closest, ok := suggest.FindClosestMatch(name, slices.Sorted(maps.Keys(f.decodeServers()))); ok {
			return bub.Errorf(bub.ErrorNotFound, "server %q not found; did you mean %s?", name, closest)
		}
		return bub.Errorf(bub.ErrorNotFound, "server %q not found in %s", name, f.path)
	})
}

func (p *Plugin) checkUnlocked() error {
	if p.isLocked() {
		return bub.Errorf(bub.ErrorConfig, "mcp.servers is locked in this build of %s; ask its maintainer to change the servers", p.host.Brand().Name)
	}
	return nil
}

// editServers applies change to the server file, and prints summary followed by the file's path.
func (p *Plugin) editServers(cmd *cobra.Command, summary string, change func(*file) error) error {
	if err := p.checkUnlocked(); err != nil {
		return err
	}
	if err := editFile(p.getConfigPath(), change); err != nil {
		return err
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", summary, p.getConfigPath())
	return err
}

func (p *Plugin) listServers(cmd *cobra.Command, _ []string) error {
	definitions, err := p.loadDefinitions()
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if _, err := p.loadWorkspaceServers(); err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Skipping the workspace's servers: %v\n", err)
	}
	if len(definitions) == 0 {
		fmt.Fprintf(out, "No servers are configured. Add one with: %s mcp add\n", p.host.Brand().Name)
	}
	clients := p.newClients(definitions, slog.New(slog.DiscardHandler))
	defer closeAll(clients)
	if err := connectAll(cmd.Context(), clients); err != nil {
		return err
	}
	failedCount := 0
	for _, c := range clients {
		if fmt.Fprint(out, c.formatStatus()); c.getStatus().err != nil {
			failedCount++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		if definitions[name].Disabled {
			fmt.Fprintf(out, "%s: disabled\n", name)
		}
	}
	if failedCount > 0 {
		return bub.Errorf(bub.ErrorConfig, "%d of %d servers failed", failedCount, len(clients))
	}
	return nil
}
