package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/provider"
)

type runReport struct {
	SessionID string `json:"session_id"`
	Reply     string
	ToolCalls []struct {
		Name, Result string
		Arguments    map[string]string
	} `json:"tool_calls"`
	Usage struct {
		InputTokens int      `json:"input_tokens"`
		CostUSD     *float64 `json:"cost_usd"`
	}
	Error struct{ Kind, Message string }
}

func parseRunReport(t *testing.T, exit bubtest.Exit, expectedCode int) (report runReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(exit.Stdout), &report); err != nil || exit.Code != expectedCode {
		t.Fatalf("got %+v and the error %v, expected JSON and the exit status %d", exit, err, expectedCode)
	}
	return report
}

func TestRunJSONOmitsNarrationAndCountsSubagents(t *testing.T) {
	usage := bub.Usage{InputTokens: 5000, OutputTokens: 100}
	delegate := bubtest.Step(func(context.Context, *bub.LLMRequest) (bub.Message, error) {
		return bub.Message{Content: bub.Text("Let me ask."), Calls: []bub.ToolCall{{Name: "subagent", Arguments: []byte(`{"prompt":"count"}`)}}}, nil
	})
	model := bubtest.NewModel(delegate.WithUsage(usage), bubtest.Say("3").WithUsage(usage), bubtest.Say("There are 3.").WithUsage(usage),
		bubtest.Say("Unpriced.").WithUsage(usage))
	a := bubtest.Start(t, newDistribution(), bubtest.WithModel(model))

	got := parseRunReport(t, a.Command("run", "--json", "--model", "openai:gpt-5", "How many?"), 0)
	info, _ := provider.LookupModel("openai:gpt-5")
	if got.Reply != "There are 3." || fmt.Sprint(got.ToolCalls) != "[{subagent 3 map[prompt:count]}]" ||
		got.Usage.InputTokens != 15000 || got.Usage.CostUSD == nil || math.Abs(*got.Usage.CostUSD-3*info.Cost(usage)) > 1e-9 {
		t.Errorf("unexpected report: %+v", got)
	}
	next := parseRunReport(t, a.Command("run", "--json", "Again"), 0)
	if request := model.Requests()[3]; next.SessionID == got.SessionID || next.Usage.CostUSD != nil || request.Model != "openai:main" || len(request.Messages) != 1 {
		t.Errorf("the second run must have a new session, the default model and no price: %+v, %+v", next, request)
	}
}

func TestRunRejectsModelFlagIfLocked(t *testing.T) {
	a := bubtest.Start(t, newDistribution("model"), bubtest.WithModel(bubtest.NewModel()))
	if got := parseRunReport(t, a.Command("run", "--json", "--model", "openai:other", "Hi"), 1); got.Error.Kind != "config" {
		t.Errorf("unexpected report: %+v", got)
	}
}

func TestRunSchemaReturnsViolationsToModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte(`{"properties": {"count": {"type": "integer"}}, "required": ["count"]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	invalid := bubtest.Say(`{"count":"3"}`)
	model := bubtest.NewModel(invalid, bubtest.Say("```json\n{\"count\":3}\n```"), invalid, invalid, invalid, invalid)
	a := bubtest.Start(t, newDistribution(), bubtest.WithModel(model))

	if exit := a.Command("run", "--schema", path, "How many?"); exit.Code != 0 || exit.Stdout != "{\"count\":3}\n" {
		t.Errorf("unexpected exit: %+v", exit)
	}
	const violation = `property "count" must be of type integer`
	if messages := model.Requests()[1].Messages; !strings.Contains(messages[0].Content.String(), `"required":["count"]`) ||
		!strings.Contains(messages[2].Content.String(), violation) {
		t.Errorf("the model did not receive the schema and the violation: %+v", messages)
	}
	if got := parseRunReport(t, a.Command("run", "--json", "--schema", path, "How many?"), 1); got.Reply != "" || !strings.Contains(got.Error.Message, violation) {
		t.Errorf("unexpected report: %+v", got)
	}
}
