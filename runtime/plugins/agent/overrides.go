package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// The names of the tape events that persist a session's overrides.
const (
	modelSwitchEvent  = "model_switch"
	effortSwitchEvent = "reasoning_effort_switch"
)

func listOverrideEvents() []string { return []string{modelSwitchEvent, effortSwitchEvent} }

// defaultArgument is the command argument that clears an override.
const defaultArgument = "default"

// sessionOverrides holds the values that a session uses instead of the settings. An empty field overrides nothing.
type sessionOverrides struct{ model, effort string }

func (c sessionOverrides) withDefaults(defaults sessionOverrides) sessionOverrides {
	return sessionOverrides{cmp.Or(c.model, defaults.model), cmp.Or(c.effort, defaults.effort)}
}

// applyOverrideEvents returns c updated by the switch events in entries. It ignores events for settings that are
// now locked.
func (p *Plugin) applyOverrideEvents(c sessionOverrides, entries []tape.Entry) sessionOverrides {
	for i := range entries {
		e := &entries[i]
		if e.Kind != tape.KindEvent || !bytes.Contains(e.Payload, []byte(`_switch"`)) {
			continue
		}
		var event struct {
			Name string `json:"name"`
			Data struct {
				Model  string `json:"model"`
				Effort string `json:"reasoning_effort"`
			} `json:"data"`
		}
		_ = json.Unmarshal(e.Payload, &event) // A malformed event sets no value.
		switch {
		case event.Name == modelSwitchEvent && !p.isModelLocked():
			c.model = event.Data.Model
		case event.Name == effortSwitchEvent && !p.isEffortLocked():
			c.effort = event.Data.Effort
		}
	}
	return c
}

func (p *Plugin) loadOverrides(ctx context.Context, t *tape.Tape) (c sessionOverrides, err error) {
	err = t.WalkContext(ctx, listOverrideEvents(), func(entries []tape.Entry) { c = p.applyOverrideEvents(c, entries) })
	return c, err
}

// getMessageModel returns the model that the context of m selects for one turn. It returns "" unless m is from an
// operator and the model is not locked.
func (p *Plugin) getMessageModel(m *bub.Envelope) string {
	if m == nil || !m.Operator || m.Context["model"] == "" || p.isModelLocked() {
		return ""
	}
	return m.Context["model"]
}

func (p *Plugin) isModelLocked() bool { return p.host.Settings().Locked("model") }

func (p *Plugin) isEffortLocked() bool {
	_, set := p.cfg.CompletionArgs["reasoning_effort"]
	return set && p.host.Settings().Locked("completion_args")
}

func (p *Plugin) newLockedError(setting string) error {
	return bub.Errorf(bub.ErrorConfig, "the %s is locked in this build of %s", setting, p.host.Brand().Name)
}

// ProvideModelOptions lists the model and its fallbacks.
func (p *Plugin) ProvideModelOptions() *bub.ModelOptions {
	return &bub.ModelOptions{Models: slices.Clone(p.models.configured)}
}

func (p *Plugin) listModelOptions(ctx context.Context, session bub.SessionID) ([]string, error) {
	all, err := p.hooks.ProvideModelOptions.Call(ctx, bub.SessionArgs{Session: session})
	var models []string
	for _, options := range all {
		models = append(models, options.Models...)
	}
	return models, err
}

// ModelArgs are the arguments of the model command.
type ModelArgs struct {
	// Model is "provider:name", or "default" for the configured one.
	Model string `json:"model_id,omitempty"`
}

// SetModel sets this session's model. With no argument, it lists the available models.
//
//bub:command model
func (p *Plugin) SetModel(ctx context.Context, state *bub.State, in ModelArgs) (string, error) {
	model := strings.TrimSpace(in.Model)
	switch {
	case model == "":
		return p.listModels(ctx, state)
	case model == defaultArgument, model == p.cfg.Model && p.isModelLocked():
		model = ""
	case p.isModelLocked():
		return "", p.newLockedError("model")
	default:
		if err := p.models.checkProviderName(ctx, model); err != nil {
			return "", err
		}
		if _, err := p.models.getClient(ctx, model); err != nil {
			return "", err
		}
	}
	if err := appendSwitchEvent(ctx, state.Tape, modelSwitchEvent, "model", model); err != nil {
		return "", err
	}
	return "This session now uses " + cmp.Or(model, p.cfg.Model) + ".", nil
}

func (p *Plugin) listModels(ctx context.Context, state *bub.State) (string, error) {
	if p.isModelLocked() {
		return "* " + p.cfg.Model + " (locked)", nil
	}
	overrides, err := p.loadOverrides(ctx, state.Tape)
	if err != nil {
		return "", err
	}
	models, err := p.listModelOptions(ctx, state.Session)
	if err != nil {
		return "", err
	}
	current := cmp.Or(overrides.model, p.cfg.Model)
	lines, listed := []string{"* " + current}, map[string]bool{current: true}
	for _, model := range models {
		if !listed[model] {
			lines, listed[model] = append(lines, "  "+model), true
		}
	}
	return strings.Join(lines, "\n"), nil
}

// EffortArgs are the arguments of the reasoning_effort command.
type EffortArgs struct {
	// Effort is a level that the provider supports, such as low, medium or high, or "default".
	Effort string `json:"reasoning_effort,omitempty"`
}

// SetReasoningEffort sets this session's reasoning effort. With no argument, it shows the current level.
//
//bub:command reasoning_effort
func (p *Plugin) SetReasoningEffort(ctx context.Context, state *bub.State, in EffortArgs) (string, error) {
	effort := strings.TrimSpace(in.Effort)
	switch {
	case effort == "":
		overrides, err := p.loadOverrides(ctx, state.Tape)
		return cmp.Or(overrides.effort, defaultArgument), err
	case effort == defaultArgument:
		effort = ""
	case p.isEffortLocked():
		return "", p.newLockedError("reasoning effort")
	}
	if err := appendSwitchEvent(ctx, state.Tape, effortSwitchEvent, "reasoning_effort", effort); err != nil {
		return "", err
	}
	return "This session's reasoning effort is now " + cmp.Or(effort, "the default") + ".", nil
}

func appendSwitchEvent(ctx context.Context, t *tape.Tape, event, key, value string) error {
	e, err := tape.Event(event, map[string]string{key: value})
	if err != nil {
		return err
	}
	return t.Append(ctx, e)
}
