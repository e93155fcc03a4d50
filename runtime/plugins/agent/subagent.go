package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// sessionLockTimeout limits the wait for another session's lock. It breaks the deadlock in which that session's
// subagent waits for this session's lock.
const sessionLockTimeout = time.Minute

const subagentTool = "subagent"

// SubagentArgs are the arguments of subagent.
type SubagentArgs struct {
	// Prompt is the task, with all the context that it needs.
	Prompt string `json:"prompt"`
	// Model is "provider:name"; by default, the current model.
	Model string `json:"model,omitempty"`
	// Session is "temp" for an empty context, "inherit" for this conversation's context, or the id of a session to
	// continue.
	Session string `json:"session" default:"temp"`
	// AllowedTools names the only tools that the subagent gets.
	AllowedTools []string `json:"allowed_tools,omitempty"`
	// AllowedSkills names the only skills that the subagent gets.
	AllowedSkills []string `json:"allowed_skills,omitempty"`
}

// RunSubagent delegates a task to another agent and returns its reply. Its steps stay out of this context, and
// several can run concurrently.
//
//bub:tool subagent
func (p *Plugin) RunSubagent(ctx context.Context, state *bub.State, in SubagentArgs) (string, error) {
	child := p.newLoop(state.Clone())
	child.parent, child.depth = findCallingLoop(ctx, state), 1
	var err error
	if child.parent != nil {
		child.depth, child.overrides = child.parent.depth+1, child.parent.overrides
	} else if child.overrides, err = p.loadOverrides(ctx, state.Tape); err != nil {
		return "", err
	}
	if child.depth > p.cfg.MaxSubagentDepth {
		return "", bub.Errorf(bub.ErrorInvalidInput, "subagent nesting exceeds max_subagent_depth (%d); do this task yourself", p.cfg.MaxSubagentDepth)
	}
	session := child.resolveSessionID(in.Session)
	if session != state.Session && !session.Temporary() && !isOperator(state) {
		return "", bub.Errorf(bub.ErrorInvalidInput, `only an operator's turn may use another session; use "temp" or "inherit"`)
	}
	if err := child.applyRestrictions(ctx, in); err != nil {
		return "", err
	}

	var answer strings.Builder
	child.out = eventEmitter{yield: func(e bub.Event, _ error) bool {
		bub.ReportProgress(ctx, bub.ToolProgress{Event: &e})
		switch e.Kind {
		case bub.EventText:
			answer.WriteString(e.Text)
		case bub.EventNotice:
			if e.Err != nil { // The parent must know that the reply is incomplete.
				answer.WriteString("\n[" + e.Text + "]")
			}
		case bub.EventError:
			p.log.WarnContext(ctx, "subagent reported an error", "session", session, "error", e.Err)
		}
		return true
	}}
	err = child.runInSession(ctx, session, bub.Text(in.Prompt))
	return answer.String(), err
}

// ReviewSubagent marks a subagent in another stored session as privileged, because it can read that session.
//
//bub:review subagent
func ReviewSubagent(state *bub.State, in SubagentArgs) bub.ToolReview {
	session := (&loop{state: state}).resolveSessionID(in.Session)
	return bub.ToolReview{Privileged: session != state.Session && !session.Temporary()}
}

func isOperator(state *bub.State) bool { return state.Message != nil && state.Message.Operator }

// resolveSessionID resolves the session argument name. A temporary session always gets a new id, so that a name
// cannot reach another turn's temporary session.
func (l *loop) resolveSessionID(name string) bub.SessionID {
	switch id := bub.SessionID(name); {
	case name == "inherit", id == l.state.Session:
		return l.state.Session
	case name == "temp", name == "", id.Temporary():
		return bub.SessionID("temp/" + rand.Text())
	default:
		return id
	}
}

// runInSession runs the loop while holding the lock of session. For the parent's session it reuses the parent's
// lock.
func (l *loop) runInSession(ctx context.Context, session bub.SessionID, prompt bub.Prompt) error {
	errLockTimeout := bub.Errorf(bub.ErrorTemporary, "timed out after %v waiting for the lock of session %s; try again later", sessionLockTimeout, session)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lockTimer := time.AfterFunc(sessionLockTimeout, func() { cancel(errLockTimeout) })
	defer lockTimer.Stop()

	err := l.host.WithSession(ctx, session, func(ctx context.Context, t *tape.Tape) error {
		lockTimer.Stop()
		l.state.Session, l.state.Tape = session, t
		return l.runPrompt(ctx, prompt)
	})
	if err != nil && errors.Is(context.Cause(ctx), errLockTimeout) {
		return errLockTimeout
	}
	return err
}

// applyRestrictions applies the model, tool and skill arguments. None of them can grant more than the parent has.
func (l *loop) applyRestrictions(ctx context.Context, in SubagentArgs) error {
	if in.Model != "" {
		if err := l.authorizeModel(ctx, in.Model); err != nil {
			return err
		}
		l.overrides.model = in.Model
	}

	tools, err := l.host.Tools(ctx, l.state)
	if err != nil {
		return err
	}
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	if len(in.AllowedTools) > 0 {
		if names, err = resolveNames("tool", in.AllowedTools, names); err != nil {
			return err
		}
	}
	if l.depth == l.cfg.MaxSubagentDepth {
		names = slices.DeleteFunc(names, func(name string) bool { return name == subagentTool })
	}
	l.state.AllowedTools = names

	if in.AllowedSkills != nil {
		skills := l.state.AllowedSkills
		if skills == nil {
			for _, s := range l.host.Skills(l.state.Workspace) {
				skills = append(skills, s.Name)
			}
		}
		l.state.AllowedSkills, err = resolveNames("skill", in.AllowedSkills, skills)
	}
	return err
}

func (l *loop) authorizeModel(ctx context.Context, model string) error {
	switch {
	case model == l.cfg.Model:
		return nil
	case l.isModelLocked():
		return l.newLockedError("model")
	case isOperator(l.state):
		return nil
	}
	options, err := l.listModelOptions(ctx, l.state.Session)
	if err == nil && !slices.Contains(options, model) {
		return bub.Errorf(bub.ErrorInvalidInput, "this turn may only use these models: %s", strings.Join(options, ", "))
	}
	return err
}

// resolveNames maps each requested name to its element of known, ignoring case and accepting model-facing names.
// On success the result is never nil.
func resolveNames(kind string, requested, known []string) ([]string, error) {
	resolved := make([]string, len(requested))
	for i, name := range requested {
		index := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(bub.ModelToolName(k), bub.ModelToolName(name)) })
		if index >= 0 {
			resolved[i] = known[index]
		} else if suggestion, ok := suggest.FindClosestMatch(name, known); ok {
			return nil, bub.Errorf(bub.ErrorNotFound, "allowed_%ss: unknown %[1]s %q; did you mean %q?", kind, name, suggestion)
		} else {
			return nil, bub.Errorf(bub.ErrorNotFound, "allowed_%ss: unknown %[1]s %q", kind, name)
		}
	}
	return resolved, nil
}
