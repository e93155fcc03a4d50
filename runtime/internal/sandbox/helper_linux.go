package sandbox

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// helperName is the value of os.Args[0] that selects the helper.
	helperName = "bub-sandbox-helper"
	// helperFailureStatus is the shells' exit status for a command that cannot be executed.
	helperFailureStatus = 126
)

// The helper must take over before main, which it does not control: the executable can be an agent, a program that
// embeds one, or a test. Package initialization also runs on the locked main thread, as the helper's per-thread
// restrictions require. Every other process pays one comparison.
func init() { //nolint:gochecknoinits // See above.
	if len(os.Args) == 0 || os.Args[0] != helperName {
		return
	}
	request, args := parseHelperArguments(os.Args[1:])
	if err := request.confineAndExecute(args); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(helperFailureStatus)
	}
	os.Exit(0)
}

// A helperRequest is what the agent passes to the helper. Program is empty for a probe.
type helperRequest struct {
	Policy
	LandlockABI   int
	HasNamespaces bool
	Program       string
}

// formatArguments returns the helper's command line: NAME=VALUE arguments, "--", and programArgs. JSON could not
// carry a path that is not UTF-8.
func (r helperRequest) formatArguments(programArgs []string) []string {
	args := []string{
		helperName, "program=" + r.Program, fmt.Sprint("abi=", r.LandlockABI),
		fmt.Sprint("namespaces=", r.HasNamespaces), fmt.Sprint("network=", r.AllowsNetwork),
	}
	for _, rule := range r.Rules {
		args = append(args, fmt.Sprintf("%d=%s", rule.Access, rule.Path))
	}
	for _, path := range r.FixedPaths {
		args = append(args, "fixed="+path)
	}
	return slices.Concat(args, []string{"--"}, programArgs)
}

func parseHelperArguments(args []string) (r helperRequest, programArgs []string) {
	for i, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "--":
			return r, args[i+1:]
		case "program":
			r.Program = value
		case "abi":
			r.LandlockABI, _ = strconv.Atoi(value)
		case "namespaces":
			r.HasNamespaces = value == "true"
		case "network":
			r.AllowsNetwork = value == "true"
		case "fixed":
			r.FixedPaths = append(r.FixedPaths, value)
		default:
			access, _ := strconv.Atoi(name)
			r.Rules = append(r.Rules, Rule{value, Access(access)})
		}
	}
	return r, nil
}

// confineAndExecute confines the calling thread, and replaces the process with r.Program.
func (r helperRequest) confineAndExecute(args []string) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	rules := r.Rules
	if r.HasNamespaces {
		if err := applyMounts(r.Policy); err != nil {
			return err
		}
		// The mounts restrict the paths within a writable directory, so Landlock grants the whole directory.
		rules = slices.DeleteFunc(rules, func(rule Rule) bool { return rule.Access < Shared })
	}
	if !r.AllowsNetwork {
		restrictNetwork := denyNetworkSockets
		if r.HasNamespaces {
			restrictNetwork = enableLoopback
		}
		if err := restrictNetwork(); err != nil {
			return fmt.Errorf("restrict the network: %w", err)
		}
	}
	if err := applyLandlock(rules, r.LandlockABI); err != nil {
		return err
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	// A descriptor that the agent inherited would bypass every rule.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited descriptors: %w", err)
	}
	if r.Program == "" {
		return nil
	}
	return fmt.Errorf("execute %s: %w", r.Program, unix.Exec(r.Program, args, os.Environ()))
}

// dropCapabilities leaves root only the capabilities to manage files and users, and other users none. The rest
// would open other processes' memory, raw devices, and files by handle. With no_new_privs, exec regains nothing.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	var retained uint32
	if os.Geteuid() == 0 {
		retained = sets[0].Permitted & (1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER |
			1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE)
	}
	sets = [2]unix.CapUserData{{Effective: retained, Permitted: retained}}
	return unix.Capset(&header, &sets[0])
}
