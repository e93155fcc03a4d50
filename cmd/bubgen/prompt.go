package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/project"
	"github.com/bubgen/bubgen/gen/scaffold"
)

// promptForPlugin prompts for plugin's name and, unless flags have set any of them, for its hooks, tools and
// channel.
func (a *app) promptForPlugin(ctx context.Context, plugin *scaffold.Plugin) error {
	prompt := a.newPrompter(ctx, "plugin")
	plugin.Name = prompt.readAnswer("Plugin name: ", func(name string) error { return scaffold.Plugin{Name: name}.Validate() })
	if !plugin.IsEmpty() {
		return prompt.err
	}
	plugin.Hooks = splitWords(prompt.readAnswer("Hooks to implement (bubgen list hooks shows them), if any: ", func(answer string) error {
		return a.checkHooks(ctx, splitWords(answer))
	}))
	plugin.Tools = splitWords(prompt.readAnswer("Tools to declare, if any: ", func(answer string) error {
		return scaffold.Plugin{Name: plugin.Name, Tools: splitWords(answer)}.Validate()
	}))
	plugin.Channel = strings.HasPrefix(strings.ToLower(prompt.readAnswer("Provide a channel? [y/N] ", func(string) error { return nil })), "y")
	return prompt.err
}

func (a *app) checkHooks(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	hooks, err := project.ListHooks(ctx, a.options)
	for _, name := range names {
		if err == nil {
			_, err = hooks.Find(name)
		}
	}
	return err
}

// getSkillName returns args[0], or prompts for the name if args is empty.
func (a *app) getSkillName(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	prompt := a.newPrompter(ctx, "skill")
	name := prompt.readAnswer("Skill name: ", scaffold.CheckSkillName)
	return name, prompt.err
}

func splitWords(answer string) []string { return strings.Fields(strings.ReplaceAll(answer, ",", " ")) }

// A prompter reads answers from the terminal. Once err is set, every answer is empty.
type prompter struct {
	ctx   context.Context
	lines *bufio.Scanner
	err   error
}

// newPrompter returns a prompter whose err is already set if stdin is not a terminal or the working directory has
// no manifest. kind is "plugin" or "skill".
func (a *app) newPrompter(ctx context.Context, kind string) *prompter {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return &prompter{err: usageError{fmt.Errorf("missing %s name", kind)}}
	}
	_, err := manifest.Find(a.options.Dir, ".")
	return &prompter{ctx, bufio.NewScanner(os.Stdin), err}
}

// readAnswer repeats question until validate accepts the answer.
func (prompt *prompter) readAnswer(question string, validate func(answer string) error) string {
	for prompt.err == nil {
		fmt.Fprint(os.Stderr, question)
		answer, err := prompt.readLine()
		if prompt.err = err; err != nil {
			fmt.Fprintln(os.Stderr)
		} else if err := validate(answer); err != nil {
			fmt.Fprintln(os.Stderr, err)
		} else {
			return answer
		}
	}
	return ""
}

func (prompt *prompter) readLine() (string, error) {
	scanned := make(chan bool, 1)
	go func() { scanned <- prompt.lines.Scan() }()
	select {
	case <-prompt.ctx.Done():
		return "", prompt.ctx.Err()
	case ok := <-scanned:
		if !ok {
			return "", errors.New("stdin closed before the prompt was answered")
		}
		return strings.TrimSpace(prompt.lines.Text()), nil
	}
}
