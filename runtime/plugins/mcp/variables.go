package mcp

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/internal/textfile"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/settings"
)

// isNonSecretEnvVar reports whether a variable holds no secret and is needed by other programs: an absolute path,
// or a variable such as DISPLAY, AWS_PROFILE or HTTPS_PROXY. A proxy URL with "@" may contain a password, and is
// secret.
func isNonSecretEnvVar(name, value string) bool {
	last := strings.ToUpper(name[strings.LastIndexByte(name, '_')+1:])
	wellKnown := strings.HasPrefix(name, "LC_") || slices.Contains([]string{
		"DISPLAY", "HOST", "LANG", "LANGUAGE", "LEVEL", "LOGNAME", "PORT", "PROFILE", "PROXY", "REGION", "TERM", "TZ", "USER", "USERNAME",
	}, last)
	return filepath.IsAbs(value) || wellKnown && !strings.Contains(value, "@")
}

// An expander expands the variable references of one server.
type expander struct {
	vars      bub.Settings
	workspace string
	// err is the error of the first reference that has no value.
	err error
}

// expandText expands the references in text. If isSecret is true, it registers their variables as secrets.
func (e *expander) expandText(text string, isSecret bool) string {
	if !strings.Contains(text, "${") {
		return text
	}
	reference := regexp.MustCompile(`\$\{(?:env:)?([^}:]+)(:[^}]*)?\}`)
	predefined := map[string]string{
		"workspaceFolder": e.workspace, "workspaceRoot": e.workspace, "workspaceFolderBasename": filepath.Base(e.workspace),
		"userHome": settings.UserHome(e.vars.Getenv), "pathSeparator": string(filepath.Separator), "/": string(filepath.Separator),
	}
	return reference.ReplaceAllStringFunc(text, func(whole string) string {
		match := reference.FindStringSubmatch(whole)
		name, fix := match[1], "set that variable, or write ${NAME:-default}"
		fallback, isOptional := strings.CutPrefix(match[2], ":-")
		switch {
		case predefined[name] != "":
			return predefined[name]
		case isOptional, match[2] == "":
		case name == "input": // VS Code prompts for it.
			name, isSecret = "MCP_INPUT_"+strings.ToUpper(regexp.MustCompile(`\W`).ReplaceAllString(match[2][1:], "_")), true
			fix = "set the variable " + name
		default:
			name, fix = "", "replace it with its value, or with ${NAME} for an environment variable"
		}
		value := e.vars.Getenv(name)
		switch {
		case value == "" && !isOptional:
			e.err = cmp.Or(e.err, bub.Errorf(bub.ErrorConfig, "%s has no value; %s", whole, fix))
		case isSecret && !isNonSecretEnvVar(name, value):
			e.vars.SecretVar(name)
		}
		return cmp.Or(value, fallback)
	})
}

// expandVariables returns s with its variable references expanded and its EnvFile read. It registers the variables
// in Env, Headers and URL, and any literal credentials, as secrets, so that they reach neither logs nor other child
// processes.
func (s Server) expandVariables(vars bub.Settings, workspace string) (Server, error) {
	e := expander{vars: vars, workspace: workspace}
	s.Command, s.Cwd, s.URL = e.expandText(s.Command, false), e.expandText(s.Cwd, false), e.expandText(s.URL, true)
	s.OAuth.ClientID, s.OAuth.ClientSecret = e.expandText(s.OAuth.ClientID, false), e.expandText(s.OAuth.ClientSecret, true)
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	for i, arg := range s.Args {
		s.Args[i] = e.expandText(arg, false)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for key, value := range values {
			values[key] = e.expandText(value, true)
		}
	}
	var fileErr error
	if s.EnvFile != "" {
		s.Env, fileErr = mergeEnvFile(e.expandText(s.EnvFile, false), workspace, s.Env)
	}
	for _, secret := range s.findCredentials() {
		vars.Hide(secret)
	}
	return s, cmp.Or(e.err, fileErr, s.validateTransport())
}

// mergeEnvFile returns the variables of the .env file at path, overridden by env. path may be relative to workspace.
func mergeEnvFile(path, workspace string, env map[string]string) (map[string]string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	text, err := textfile.ReadFile(path, maxFileBytes)
	if err != nil {
		return env, bub.Errorf(bub.ErrorConfig, `reading "envFile": %w`, err)
	}
	merged := map[string]string{}
	for s := range settings.ParseEnvStatements(textfile.String(text)) {
		if s.Name == "" {
			return env, bub.Errorf(bub.ErrorConfig, "%s:%d: expected NAME=value", path, s.Line)
		}
		if s.HasValue {
			merged[s.Name] = s.Value
		}
	}
	maps.Copy(merged, env)
	return merged, nil
}
