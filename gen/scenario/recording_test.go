package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

const (
	userKey     = "sk-user-secret-key"
	jobScenario = `[[turn]]
user = "Start and stop a job"
expect = { called = ["job.start", "job.stop"], prompt_contains = "stopped", reply_contains = "Finished" }

[[turn]]
user = "Thanks"
expect = { reply_contains = "Welcome" }
`
)

// newRecordedFixture records jobScenario with a model that passes a random ID from one tool to another.
func newRecordedFixture(t *testing.T) (_ *fixture, recordingText string) {
	f := newFixture(t, jobScenario)
	stopJob := func(ctx context.Context, request *bub.LLMRequest) (bub.Message, error) {
		id := strings.Fields(request.Messages[len(request.Messages)-1].Content.String())[1]
		return bubtest.Call("job.stop", fmt.Sprintf(`{"text":%q}`, id))(ctx, request)
	}
	f.realModel = bubtest.NewModel(bubtest.Call("job.start", "{}"), stopJob, bubtest.Say("Finished with "+userKey), bubtest.Say("Welcome."))
	f.writeFile("user/.acme/config.yml", "model: acme:large\nsystem_prompt: Personal preference.\napi_key: "+userKey)
	f.assertOutput(Options{Record: true}, "ok   acme/s, recorded tests/recordings/acme/s.jsonl")
	if spec := f.specs[0]; spec.Name != "large" || spec.Key.Reveal() != userKey {
		t.Errorf("the provider got %+v, expected the user's model and key", spec)
	}
	f.realModel, f.environ = nil, nil
	text, err := os.ReadFile(filepath.Join(f.dir, "tests/recordings/acme/s.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return f, string(text)
}

func TestRecordingReplaysWithoutTheModel(t *testing.T) {
	f, text := newRecordedFixture(t)
	f.assertOutput(Options{Repeat: 2}, "2/2 passed")
	assertContains(t, text, "started <id-1> in <workspace-dir>", "Date: <now>")
	for _, private := range []string{userKey, "Personal preference", "bubgen-test-", "2026-"} {
		if strings.Contains(text, private) {
			t.Errorf("the recording contains %q:\n%s", private, text)
		}
	}
	if count := strings.Count(text, "Be brief."); count != 1 {
		t.Errorf("the recording has the system prompt %d times, expected once", count)
	}
}

func TestReplayFailsWithADiffOfTheChange(t *testing.T) {
	for expected, change := range map[string]func(*fixture){
		"system prompt:\n- Be brief.\n+ Be thorough.":                                                      func(f *fixture) { f.instructions = strings.Replace(f.instructions, "brief", "thorough", 1) },
		"tool notes_write:\n- Write a note.\n+ Write a memo.":                                              func(f *fixture) { f.writeDescription = "Write a memo." },
		"message 3 (tool):\n- started <id-1> in <workspace-dir>\n+ started <id-1> in <workspace-dir> late": func(f *fixture) { f.resultSuffix = " late" },
		"message 7 (user):\n- Thanks\n+ Bye":                                                               func(f *fixture) { f.writeFile("tests/s.toml", strings.Replace(jobScenario, "Thanks", "Bye", 1)) },
	} {
		t.Run(expected, func(t *testing.T) {
			f, _ := newRecordedFixture(t)
			change(f)
			failures := f.runScenarios(Options{}).Results[0].Failures
			if len(failures) != 1 || failures[0].Message != "the model request differs from the recording:\n"+expected {
				t.Errorf("got %v, expected only the diff:\n%s", failures, expected)
			}
		})
	}
}

func TestFailedRunKeepsTheRecording(t *testing.T) {
	f, _ := newRecordedFixture(t)
	f.environ = []string{"ACME_HOME=" + t.TempDir()}
	f.assertOutput(Options{Record: true}, "the brand's provider was used", "1 failed")
	f.assertOutput(Options{}, "1"+allPassed)
}

func TestCorruptRecordingIsReported(t *testing.T) {
	f := newFixture(t, jobScenario)
	for _, text := range []string{"<<<<<<< HEAD", `{"turn":1,"same_messages":3}`} {
		f.writeFile("tests/recordings/acme/s.jsonl", text)
		f.assertOutput(Options{}, "cannot read the recording: line 1", "bubgen test --record")
	}
}

func TestLiveRunsReportPassRateTokensAndCost(t *testing.T) {
	f := newFixture(t, "[[turn]]\nuser = 'x'\nmodel = [{ text = 'yes' }]\nexpect.reply_contains = 'yes'")
	var requestCount atomic.Int32
	step := bubtest.Step(func(ctx context.Context, request *bub.LLMRequest) (bub.Message, error) {
		if requestCount.Add(1) == 3 {
			return bubtest.Say("no")(ctx, request)
		}
		return bubtest.Say("yes")(ctx, request)
	}).WithUsage(bub.Usage{InputTokens: 1000, OutputTokens: 100})
	f.realModel, f.environ = bubtest.NewModel(step, step, step, step, step), append(f.environ, "ACME_MODEL=openai:gpt-5")
	// The list prices are $1.25 and $10 per million tokens.
	f.assertOutput(Options{Live: true, Repeat: 4}, "FAIL acme/s, 3/4 passed (75%), 4000 input and 400 output tokens, $0.0090", `got "no"`)
	f.environ = append(f.environ, "ACME_MODEL=acme:small")
	f.assertOutput(Options{Live: true}, "1/1 passed (100%), 1000 input and 100 output tokens, cost unknown")
}
