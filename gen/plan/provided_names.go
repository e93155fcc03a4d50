package plan

import (
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/analyze"
	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/internal/suggest"
)

// providedNames are the names that the implementations of one hook declare with //bub:provides.
type providedNames struct {
	names []string
	// isComplete is false if an implementation declares none, and so may provide any name.
	isComplete bool
}

// checkProvidedNames reports the channels and model providers in [config] that no plugin provides.
func (p *planner) checkProvidedNames() {
	if p.incomplete {
		return
	}
	index := p.indexSettings()
	for _, value := range listBakedStrings(index.keys["enabled_channels"]) {
		for entry := range strings.SplitSeq(value.Text, ",") {
			p.checkChannelName(strings.TrimSpace(entry), value.Pos)
		}
	}
	if model := index.keys["model"]; model != nil && model.Plugin.Path == manifest.BuiltinPackage("agent") {
		for _, value := range slices.Concat(listBakedStrings(model), listBakedStrings(index.keys["fallback_models"])) {
			p.checkModelProvider(value, index.keys["api_base"])
		}
	}
}

// listBakedStrings returns the manifest's value of s, which may be nil, if that is a string or a list of strings.
func listBakedStrings(s *Setting) (values []manifest.StringValue) {
	if s == nil || s.bakedFrom == nil {
		return nil
	}
	items, isList := s.bakedFrom.Data.([]*manifest.Value)
	if !isList {
		items = []*manifest.Value{s.bakedFrom}
	}
	for _, item := range items {
		if text, ok := item.Data.(string); ok {
			values = append(values, manifest.StringValue{Text: text, SourceLocation: item.SourceLocation})
		}
	}
	return values
}

func (p *planner) collectProvidedNames(hook string) providedNames {
	provided := providedNames{isComplete: true}
	for _, plugin := range p.Plugins {
		for _, impl := range plugin.Impls {
			if impl.Name == hook {
				provided.names = append(provided.names, impl.Provides...)
				provided.isComplete = provided.isComplete && impl.Provides != nil
			}
		}
	}
	return provided
}

// checkChannelName checks one entry of enabled_channels.
func (p *planner) checkChannelName(entry string, pos diag.Pos) {
	provided := p.collectProvidedNames(analyze.ChannelHook)
	name, isExclusion := strings.CutPrefix(entry, "!")
	known := slices.Concat(provided.names, []string{"all"})
	_, isNearMiss := suggest.FindClosestMatch(name, known)
	// Excluding a channel that does not exist is harmless, unless another one was meant.
	if name == "" || slices.Contains(known, name) || !isNearMiss && (isExclusion || !provided.isComplete) {
		return
	}
	p.problems.Errorf(diag.UnknownChannel, pos, "no plugin provides the channel %s", name).
		Suggest(name, known, "add its plugin, or use one of: "+strings.Join(known, ", ")).Warning = !provided.isComplete
}

// checkModelProvider checks the provider of model. The openai plugin serves any provider for which apiBase has a URL.
func (p *planner) checkModelProvider(model manifest.StringValue, apiBase *Setting) {
	provided := p.collectProvidedNames(analyze.ModelHook)
	separator := strings.IndexAny(model.Text, ":/")
	if separator <= 0 {
		p.problems.Errorf(diag.UnknownProvider, model.Pos, "the model %q names no provider", model.Text).Fixf(`write provider:name, such as "openai:gpt-5"`)
		return
	}
	name := strings.ToLower(model.Text[:separator])
	acceptsBaseURL := slices.ContainsFunc(p.Plugins, func(plugin *Plugin) bool { return plugin.Path == manifest.BuiltinPackage("openai") })
	baseURLs := apiBase.bakedFrom
	hasBaseURL := acceptsBaseURL && baseURLs != nil && (baseURLs.Table() == nil || baseURLs.Table()[name] != nil)
	match, isNearMiss := suggest.FindClosestMatch(name, provided.names)
	if provided.names == nil || slices.Contains(provided.names, name) || hasBaseURL || !isNearMiss && !provided.isComplete {
		return
	}

	problem := p.problems.Errorf(diag.UnknownProvider, model.Pos, "no plugin provides models of %s", name)
	mayExistAtRunTime := !provided.isComplete || acceptsBaseURL && !apiBase.Locked && !isNearMiss
	problem.Warning = mayExistAtRunTime
	if problem.Fixf("add its plugin, or use one of: %s", strings.Join(provided.names, ", ")); isNearMiss {
		problem.Fixf("did you mean %s?", match)
	}
	if acceptsBaseURL {
		problem.Fix += "\nfor an OpenAI-compatible server, set api_base under [config]"
	}
}
