package project

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// This file generates random plugins and manifests, and predicts their behavior. It follows the documentation, and
// shares no code with the generator.

// A fakeHook is a hookspec as the manual describes it.
type fakeHook struct {
	name, args string
	fields     []string
	// result is the result type, or "" for an Each hook. answer is a non-nil expression of that type.
	result, answer  string
	first, reversed bool
}

func listFakeHooks() []fakeHook {
	turn := []string{"*bub.Envelope", "bub.SessionID", "*bub.State"}
	return []fakeHook{
		{name: "BuildPrompt", args: "bub.TurnArgs", fields: turn, result: "bub.Prompt", answer: "bub.Prompt{}", first: true},
		{name: "LoadState", args: "bub.TurnArgs", fields: turn, reversed: true},
		{name: "OnError", args: "bub.ErrorArgs", fields: []string{"bub.Stage", "error", "*bub.Envelope"}},
		{name: "SystemPrompt", args: "bub.PromptArgs", fields: []string{"bub.Prompt", "*bub.State"}, result: "string", answer: `""`, reversed: true},
		{name: "BeforeToolCall", args: "bub.ToolCallArgs", fields: []string{"*bub.ToolCall", "*bub.State"}, result: "*bub.ToolDecision", answer: `bub.Deny("")`, first: true},
	}
}

type fakeImpl struct {
	orderDirective string
	wraps, answers bool
}

type fakePlugin struct {
	// id is the directory name, and name is the package name.
	id, name, source string
	impls            map[string]fakeImpl
	hasConstructor   bool
	dependencies     []*fakePlugin
	// isInvalid is true if the plugin's own source has an error.
	isInvalid bool
}

type pluginGenerator struct{ *rand.Rand }

func (g pluginGenerator) rollOneIn(n int) bool { return g.IntN(n) == 0 }

func pickOne[T any](g interface{ IntN(n int) int }, candidates ...T) T {
	return candidates[g.IntN(len(candidates))]
}

// pickSubset returns a random subset of candidates, in random order.
func pickSubset[T any](g pluginGenerator, candidates ...T) []T {
	candidates = slices.Clone(candidates)
	g.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	return candidates[:g.IntN(len(candidates)+1)]
}

// generatePlugin returns a plugin whose constructor may depend on those in earlier.
func (g pluginGenerator) generatePlugin(earlier []*fakePlugin) *fakePlugin {
	p := &fakePlugin{id: fmt.Sprint("p", len(earlier)), impls: map[string]fakeImpl{}}
	p.name = pickOne(g, p.id, p.id, p.id, pickOne(g, strings.Fields("bub hook context settings w a r err next ctx hooks config wire wired p len string nil init args state p0Plugin")...))
	var imports, body strings.Builder
	receiver := pickOne(g, "", "(Plugin)", "(*Plugin)", "(*inner)", "(*Box[T])")
	if receiver != "" {
		body.WriteString("type inner struct{}\ntype Box[T any] struct{}\ntype Plugin struct{ inner; Box[int] }\n")
		p.hasConstructor = !g.rollOneIn(3)
	}
	if p.hasConstructor {
		params := pickSubset(g, "bub.Host", "*slog.Logger", "*bub.Hooks")
		if g.rollOneIn(2) {
			body.WriteString("type Config struct{ Size int `default:\"3\"`; Names []string }\n")
			params = append(params, pickOne(g, "Config", "*Config"))
		}
		for _, other := range earlier[max(0, len(earlier)-4):] {
			if other.hasConstructor && g.rollOneIn(3) {
				p.dependencies, params = append(p.dependencies, other), append(params, pickOne(g, "", "*")+"x"+other.id+".Plugin")
				fmt.Fprintf(&imports, "import x%s \"example.com/sets/%[1]s\"\n", other.id)
			}
		}
		result := pickOne(g, "Plugin { %s; return Plugin{} }", "*Plugin { %s; return &Plugin{} }", "(*Plugin, error) { %s; return &Plugin{}, nil }")
		fmt.Fprintf(&body, "func New(%s) "+result+"\n", strings.Join(params, ", "), fmt.Sprintf("trace.Hit(%q)", p.id))
	}
	for _, h := range append(pickSubset(g, listFakeHooks()...), pickOne(g, listFakeHooks()...)) {
		if _, done := p.impls[h.name]; !done {
			body.WriteString(g.generateImpl(p, h, pickOne(g, receiver, receiver, "")))
		}
	}
	if g.rollOneIn(3) {
		field := pickOne(g, "string", "*int", "[]float64", "map[string][]bool", "any", "struct{ A, B uint8 }", "[]struct{ At time.Time }")
		if g.rollOneIn(20) {
			field, p.isInvalid = pickOne(g, "chan int", "[]Args", "func()", "time.Duration"), true
		}
		params := append(pickSubset(g, "context.Context", "*bub.State"), pickOne(g, "Args", "*Args", "Alias"))
		fmt.Fprintf(&body, "type Args struct{ Field %s }\ntype Alias = Args\n// Work works.\n//\n//bub:tool %s.work\nfunc %s Work(%s) %s { panic(0) }\n",
			field, p.id, receiver, strings.Join(params, ", "), pickOne(g, "", "error", "string", "(string, error)", "[]int", "(bub.Output, error)", "(*inner2, error)"))
	}
	p.source = fmt.Sprintf(`package %s
import ("context"; "log/slog"; "time"; "example.com/sets/trace"; "github.com/bubgen/bubgen/runtime/bub"; "github.com/bubgen/bubgen/runtime/hook")
%s
var _ = []any{context.TODO, slog.New, time.Now, bub.Text, hook.Skip}
type inner2 struct{}
%s`, p.name, &imports, &body)
	return p
}

func (g pluginGenerator) generateImpl(p *fakePlugin, h fakeHook, receiver string) string {
	impl := fakeImpl{orderDirective: pickOne(g, "", "", "first", "last"), wraps: h.first && g.rollOneIn(4), answers: h.result != "" && (!h.first || g.rollOneIn(4))}
	p.impls[h.name] = impl
	params := pickSubset(g, append([]string{"context.Context", h.args}, h.fields...)...)
	name, result, statement := h.name, pickOne(g, "", "error"), "return"
	switch {
	case impl.wraps:
		result, statement = "("+h.result+", error)", "return next.Call(context.TODO(), "+h.args+"{Message: new(bub.Envelope)})"
		if h.name != "BuildPrompt" {
			statement = "return next.Call(context.TODO(), " + h.args + "{})"
		}
	case h.result == "" && result != "":
		statement = "return nil"
	case h.result == "":
	case result == "" && impl.answers:
		result, statement = h.result, "return "+h.answer
	case result == "":
		result, statement = h.result, "return nil"
	case impl.answers:
		result, statement = "("+h.result+", error)", "return "+h.answer+", nil"
	default:
		result, statement = "("+h.result+", error)", "return "+pickOne(g, "nil, nil", h.answer+", hook.Skip")
	}
	if g.rollOneIn(60) {
		switch p.isInvalid = true; g.IntN(3) {
		case 0:
			name = name[:len(name)-1]
		case 1:
			params = append(params, pickOne(g, "int", "bub.Envelope", "[]string"))
		default:
			result, statement = "int", "return 0"
		}
	}
	for i := range params {
		params[i] = "_ " + params[i]
	}
	if impl.wraps {
		params = slices.Insert(params, g.IntN(len(params)+1), fmt.Sprintf("next hook.First[%s, %s]", h.args, h.result))
	}
	directive := ""
	if impl.orderDirective != "" {
		directive = "//bub:order " + impl.orderDirective + "\n"
	}
	return fmt.Sprintf("%sfunc %s %s(%s) %s { trace.Hit(%q); %s }\n", directive, receiver, name, strings.Join(params, ", "), result, p.id, statement)
}

// A fakeSet is one manifest.
type fakeSet struct {
	plugins []*fakePlugin
	aliased map[*fakePlugin]bool
	// order maps a hook to its [order] list, in which nil represents "...".
	order map[string][]*fakePlugin
}

func (g pluginGenerator) generateSet(pool []*fakePlugin) *fakeSet {
	s := &fakeSet{aliased: map[*fakePlugin]bool{}, order: map[string][]*fakePlugin{}}
	var addPlugin func(p *fakePlugin)
	addPlugin = func(p *fakePlugin) {
		if slices.Contains(s.plugins, p) {
			return
		}
		s.plugins, s.aliased[p] = slices.Insert(s.plugins, g.IntN(len(s.plugins)+1), p), g.rollOneIn(5)
		for _, dependency := range p.dependencies {
			if !g.rollOneIn(40) {
				addPlugin(dependency)
			}
		}
	}
	for range 1 + g.IntN(6) {
		addPlugin(pickOne(g, pool...))
	}
	for _, h := range listFakeHooks() {
		if g.rollOneIn(4) {
			s.order[h.name] = pickSubset(g, append(s.listImplementers(h), nil)...)
		}
	}
	return s
}

func (s *fakeSet) listImplementers(h fakeHook) []*fakePlugin {
	return slices.DeleteFunc(slices.Clone(s.plugins), func(p *fakePlugin) bool { _, ok := p.impls[h.name]; return !ok })
}

func (s *fakeSet) getPluginName(p *fakePlugin) string {
	switch {
	case p == nil:
		return "..."
	case s.aliased[p]:
		return "as-" + p.id
	}
	return p.name
}

func (s *fakeSet) formatManifest(name string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name = %q\nplugins = [", name)
	for _, p := range s.plugins {
		if s.aliased[p] {
			fmt.Fprintf(&text, "{ use = \"./%s\", as = %q }, ", p.id, s.getPluginName(p))
		} else {
			fmt.Fprintf(&text, "\"./%s\", ", p.id)
		}
	}
	text.WriteString("]\n[order]\n")
	for hook, plugins := range s.order {
		fmt.Fprintf(&text, "%s = [", hook)
		for _, p := range plugins {
			fmt.Fprintf(&text, "%q, ", s.getPluginName(p))
		}
		text.WriteString("]\n")
	}
	return text.String()
}

func (s *fakeSet) isInvalid() bool {
	names := map[string]bool{}
	for _, p := range s.plugins {
		if p.isInvalid || names[s.getPluginName(p)] || slices.ContainsFunc(p.dependencies, func(dependency *fakePlugin) bool { return !slices.Contains(s.plugins, dependency) }) {
			return true
		}
		names[s.getPluginName(p)] = true
	}
	return false
}

// predictCalls returns the IDs of the plugins that h calls, in order.
func (s *fakeSet) predictCalls(h fakeHook) []string {
	byPriority := s.listImplementers(h)
	if !h.reversed {
		slices.Reverse(byPriority)
	}
	var table []*fakePlugin
	for _, wraps := range []bool{true, false} {
		for _, orderDirective := range []string{"first", "", "last"} {
			for _, p := range byPriority {
				if impl := p.impls[h.name]; impl.wraps == wraps && impl.orderDirective == orderDirective {
					table = append(table, p)
				}
			}
		}
	}
	order := s.order[h.name]
	if !slices.Contains(order, nil) {
		order = append(slices.Clone(order), nil)
	}
	unlisted := slices.DeleteFunc(table, func(p *fakePlugin) bool { return slices.Contains(order, p) })
	index := slices.Index(order, nil)
	var called []string
	for _, p := range slices.Concat(order[:index], unlisted, order[index+1:]) {
		called = append(called, p.id)
		if impl := p.impls[h.name]; h.first && impl.answers && !impl.wraps {
			break
		}
	}
	return called
}

// isValidStartupOrder reports whether started lists each constructor once, after its dependencies.
func (s *fakeSet) isValidStartupOrder(started []string) bool {
	count := 0
	for _, p := range s.plugins {
		index := slices.Index(started, p.id)
		if p.hasConstructor != (index >= 0) || slices.ContainsFunc(p.dependencies, func(dependency *fakePlugin) bool { return slices.Index(started, dependency.id) > index }) {
			return false
		}
		if p.hasConstructor {
			count++
		}
	}
	return count == len(started)
}
