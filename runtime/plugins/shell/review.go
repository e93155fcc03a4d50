package shell

import (
	"encoding/json"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
)

// ReviewBash requires approval for a command that would run outside the configured sandbox.
//
//bub:review bash
func (p *Plugin) ReviewBash(in BashArgs) (bub.ToolReview, error) {
	if err := p.checkUnsandboxed(in); err != nil || p.cfg.Sandbox == offMode {
		return bub.ToolReview{}, err
	}
	if _, err := p.confiner.detectBackend(); err != nil {
		return bub.ToolReview{Reason: "no sandbox is available: " + err.Error()}, nil
	}
	if in.Unsandboxed {
		return bub.ToolReview{Reason: "the command would run outside the sandbox", Scope: "unsandboxed"}, nil
	}
	return bub.ToolReview{}, nil
}

func (p *Plugin) isSandboxLocked() bool { return p.host.Settings().Locked("shell.sandbox") }

func (p *Plugin) checkUnsandboxed(in BashArgs) error {
	if in.Unsandboxed && p.isSandboxLocked() {
		return bub.Errorf(bub.ErrorInvalidInput, "unsandboxed is not an argument in this build of %s, which locks shell.sandbox; omit it", p.host.Brand().Name)
	}
	return nil
}

// BeforeLLMCall removes unsandboxed from the schema of bash if the sandbox is locked or off.
func (p *Plugin) BeforeLLMCall(request *bub.LLMRequest) (*bub.LLMDecision, error) {
	i := slices.IndexFunc(request.Tools, func(t bub.Tool) bool { return t.Name == "bash" })
	if i < 0 || p.cfg.Sandbox != offMode && !p.isSandboxLocked() {
		return nil, nil
	}
	var schema, properties map[string]json.RawMessage
	if json.Unmarshal(request.Tools[i].Schema, &schema) != nil || json.Unmarshal(schema["properties"], &properties) != nil {
		return nil, nil // Another plugin has replaced the tool.
	}
	delete(properties, "unsandboxed")
	var err error
	if schema["properties"], err = json.Marshal(properties); err != nil {
		return nil, err
	}
	request.Tools = slices.Clone(request.Tools)
	request.Tools[i].Schema, err = json.Marshal(schema)
	return nil, err
}
