package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/manifest"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
	"github.com/bubgen/bubgen/internal/suggest"
	"github.com/bubgen/bubgen/internal/toolpolicy"
)

// checkNames reports the settings and tools of c that the agent of trace does not have, or does not accept.
func (c Case) checkNames(trace *protocol.Trace) (problems diag.List) {
	if c.config != nil {
		checkSettings(&problems, c.config, "", trace.Settings)
	}
	if trace.SettingsError != "" {
		problems.Errorf(diag.InvalidScenario, c.root.Find([]string{"config"}).Pos, "invalid settings: %s", trace.SettingsError)
		return problems
	}
	for _, reference := range c.toolReferences {
		name := reference.Text
		if slices.ContainsFunc(trace.Tools, func(tool string) bool { return tool == name || reference.isPattern && toolpolicy.Matches(name, tool) }) {
			continue
		}
		// A brand may remove a tool that its base's scenario expects to be denied.
		isDenied := slices.ContainsFunc(c.toolReferences, func(other toolReference) bool { return other.isDenied && other.Text == name })
		if _, isMisspelled := suggest.FindClosestMatch(name, trace.Tools); !c.isInherited || !isDenied || isMisspelled {
			problems.Errorf(diag.InvalidScenario, reference.Pos, "%s has no tool %s", c.Brand, name).Suggest(name, trace.Tools, "bubgen explain lists the tools")
		}
	}
	return problems
}

// checkSettings reports each key in table, whose name is prefix, that is not in isLocked or is locked.
func checkSettings(problems *diag.List, table *manifest.Value, prefix string, isLocked map[string]bool) {
	for name, v := range table.Table() {
		key := prefix + name
		switch locked, isKnown := isLocked[key]; {
		case locked:
			problems.Errorf(diag.InvalidScenario, v.Key, "the setting %s is locked, so a scenario cannot change it", key).Fixf("remove this key")
		case isKnown && strings.Contains(name, "."):
			problems.Errorf(diag.InvalidScenario, v.Key, "the name of the setting %s is quoted", key).Fixf("remove the quotes")
		case isKnown:
		case len(v.Table()) > 0:
			checkSettings(problems, v, key+".", isLocked)
		default:
			problems.Errorf(diag.InvalidScenario, v.Key, "unknown setting %s", key).Suggest(key, slices.Sorted(maps.Keys(isLocked)), "bubgen explain lists the settings")
		}
	}
}

// checkTurn reports how trace differs from t. job is the turn as it was run, and recorded holds the exchanges that it replayed.
func checkTurn(t *turn, job protocol.Turn, recorded []protocol.Exchange, trace *protocol.TurnTrace) (problems diag.List) {
	const recordFix = "if the change is intended, run: bubgen test --record"
	unused := findUnusedExchanges(recorded, trace.Exchanges)
	switch {
	case trace.Unanswered != nil && job.Script != nil:
		problems.Errorf(diag.ScenarioFailed, t.pos, "the agent sent model request %d, but the turn has no step for it", len(job.Script)+1).
			Fixf(`add a step to model, such as { text = "Done." }`)
	case trace.Unanswered != nil && len(unused) > 0:
		problems.Errorf(diag.StaleRecording, t.pos, "the model request differs from the recording:\n%s", diffRequests(unused[0].Request, *trace.Unanswered)).Fix = recordFix
	case trace.Unanswered != nil:
		problems.Errorf(diag.StaleRecording, t.pos, "the turn has no model steps, and no recording of its model request %d", len(trace.Exchanges)+1).
			Fixf(`add model = [{ text = "..." }] to the turn, or run: bubgen test --record`)
	case trace.Error != "" && !t.expectsError:
		problems.Errorf(diag.ScenarioFailed, t.pos, "the turn failed: %s", truncateText(trace.Error))
	default:
		if len(unused) > 0 {
			problems.Errorf(diag.StaleRecording, t.pos, "the turn sent %d model requests, but the recording has %d", len(trace.Exchanges), len(recorded)).Fix = recordFix
		}
		if usedCount := len(trace.Exchanges); usedCount < len(job.Script) {
			problems.Errorf(diag.InvalidScenario, t.stepPositions[usedCount], "model step %d is unused: the turn ended before it", usedCount+1).
				Fixf("remove it; a turn ends at the first step without a call")
		}
		for _, e := range t.expectations {
			if failure := e.check(trace); failure != "" {
				problems.Errorf(diag.ScenarioFailed, e.pos, "%s", failure)
			}
		}
	}
	return problems
}

// findUnusedExchanges returns the members of recorded whose requests are not in used.
func findUnusedExchanges(recorded, used []protocol.Exchange) (unused []protocol.Exchange) {
	useCounts := map[string]int{}
	if len(recorded) > 0 {
		for _, e := range used {
			useCounts[e.Request.ComputeDigest()]++
		}
	}
	for _, e := range recorded {
		if digest := e.Request.ComputeDigest(); useCounts[digest] > 0 {
			useCounts[digest]--
		} else {
			unused = append(unused, e)
		}
	}
	return unused
}

// formatConversation returns the messages, tool calls and replies of trace, one per line, and then the agent's log.
func formatConversation(turns []*turn, trace *protocol.Trace) string {
	var text strings.Builder
	addLine := func(label, content string) {
		fmt.Fprintf(&text, "%s: %s\n", label, strings.ReplaceAll(truncateText(strings.TrimSpace(content)), "\n", "\n  "))
	}
	for i, t := range trace.Turns {
		if turns[i].IsGuest {
			addLine("guest", turns[i].Content)
		} else {
			addLine("user", turns[i].Content)
		}
		for _, call := range t.Calls {
			if addLine("call", call.Name+" "+call.Arguments); call.Result != nil && call.HasRun {
				addLine("result", *call.Result)
			} else if call.Result != nil {
				addLine("not run", *call.Result)
			}
		}
		if t.Error == "" {
			addLine("reply", t.Reply)
		} else if t.Unanswered == nil {
			addLine("error", t.Error)
		}
	}
	if trace.Log != "" && !slices.ContainsFunc(trace.Turns, func(t *protocol.TurnTrace) bool { return t.Unanswered != nil }) {
		addLine("log", trace.Log)
	}
	return text.String()
}
