package acp

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/kballard/go-shellquote"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
)

// The IDs of the config options. Each is also the name of the comma command that sets it, so an option obeys that
// command's locks, hooks and policy. The command stores the value under that name in the tape event NAME_switch.
const (
	modelOption  = "model"
	effortOption = "reasoning_effort"
)

// listConfigOptions returns the options that are neither locked nor denied, with their current values.
func (s *server) listConfigOptions(ctx context.Context, opened *session) ([]sdk.SessionConfigOption, error) {
	state, err := s.newReadOnlyState(ctx, opened)
	if err != nil {
		return nil, err
	}
	overrides, err := readOverrides(ctx, state.Tape)
	if err != nil {
		return nil, err
	}
	options, settings := []sdk.SessionConfigOption{}, s.host.Settings()
	if configured, _ := settings.Get("model"); configured != "" && opened.hasCommand(modelOption) && !settings.Locked("model") {
		provided, err := s.hooks.ProvideModelOptions.Call(ctx, bub.SessionArgs{Session: state.Session})
		if err != nil {
			return nil, err
		}
		models := []string{configured}
		for _, list := range provided {
			models = append(models, list.Models...)
		}
		options = append(options, newSelectOption(modelOption, "Model", sdk.SessionConfigOptionCategoryModel, overrides[modelOption], models))
	}
	if opened.hasCommand(effortOption) && !settings.Locked("completion_args") {
		levels := []string{"default", "low", "medium", "high"}
		options = append(options, newSelectOption(effortOption, "Reasoning effort", sdk.SessionConfigOptionCategoryThoughtLevel, overrides[effortOption], levels))
	}
	return options, nil
}

// readOverrides returns the latest value of each option on sessionTape, by ID.
func readOverrides(ctx context.Context, sessionTape *tape.Tape) (map[string]string, error) {
	names := []string{modelOption + "_switch", effortOption + "_switch"}
	var event struct {
		Data map[string]string `json:"data"`
	}
	for e, err := range sessionTape.Read(ctx, tape.Query{FromLastAnchor: true, CarryOverEvents: names, Kinds: []tape.Kind{tape.KindEvent}}) {
		if err != nil {
			return nil, err
		}
		if slices.Contains(names, e.Name()) {
			_ = json.Unmarshal(e.Payload, &event) // This merges into Data. A malformed event sets no value.
		}
	}
	return event.Data, nil
}

// newSelectOption returns an option whose value is current or, if that is empty, the first of values.
func newSelectOption(id sdk.SessionConfigId, name string, category sdk.SessionConfigOptionCategory, current string, values []string) sdk.SessionConfigOption {
	current = cmp.Or(current, values[0])
	var choices sdk.SessionConfigSelectOptionsUngrouped
	for _, value := range append(values, current) {
		if !slices.ContainsFunc(choices, func(c sdk.SessionConfigSelectOption) bool { return c.Name == value }) {
			choices = append(choices, sdk.SessionConfigSelectOption{Name: value, Value: sdk.SessionConfigValueId(value)})
		}
	}
	return sdk.SessionConfigOption{Select: &sdk.SessionConfigOptionSelect{
		Type: "select", Id: id, Name: name, Category: &category,
		CurrentValue: sdk.SessionConfigValueId(current), Options: sdk.SessionConfigSelectOptions{Ungrouped: &choices},
	}}
}

func (s *server) SetSessionConfigOption(ctx context.Context, request sdk.SetSessionConfigOptionRequest) (sdk.SetSessionConfigOptionResponse, error) {
	options, err := s.setConfigOption(ctx, request.ValueId)
	return sdk.SetSessionConfigOptionResponse{ConfigOptions: options}, s.toProtocolError(err)
}

func (s *server) setConfigOption(ctx context.Context, request *sdk.SetSessionConfigOptionValueId) ([]sdk.SessionConfigOption, error) {
	if request == nil || request.Value == "" {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "value must be a non-empty string")
	}
	opened, err := s.getSession(request.SessionId)
	if err != nil {
		return nil, err
	}
	options, err := s.listConfigOptions(ctx, opened)
	if err != nil {
		return nil, err
	}
	// Without this check, an unknown command would go to the fallback tool, which is a shell.
	if !slices.ContainsFunc(options, func(o sdk.SessionConfigOption) bool { return o.Select.Id == request.ConfigId }) {
		return nil, bub.Errorf(bub.ErrorInvalidInput, "config option %.100q does not exist, or is locked in this build", request.ConfigId)
	}
	line := "," + shellquote.Join(string(request.ConfigId), string(request.Value))
	if _, err := bub.StreamText(s.host.Run(ctx, opened.newMessage(line))); err != nil {
		return nil, err
	}
	return s.listConfigOptions(ctx, opened)
}
