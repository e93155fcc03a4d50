package codex_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/codex"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/skill"
	"github.com/bubgen/bubgen/runtime/transcript"
)

var newTextReply = modeltest.TextReply

func TestTurnIsStreamedAndRecorded(t *testing.T) {
	first := newCommandReply("echo out$LOOPBACK_KEY; exit 3")
	first.Reasoning, first.Text = "Hm.", "Looking."
	f := newCLIFixture(t, first, newTextReply("Done."))
	agent := f.startAgent(codex.Config{Model: "other", YoloMode: true})

	turn := agent.Turn(bubtest.Message("--help"))
	var kinds []bub.EventKind
	for _, e := range turn.Events {
		kinds = append(kinds, e.Kind)
	}
	if got := fmt.Sprint(kinds); turn.Err != nil || turn.Output != "Looking.\n\nDone." || got != "[reasoning text tool_call tool_result text usage final]" {
		t.Fatalf("got %q, %v, with the events %s", turn.Output, turn.Err, got)
	}
	if request := f.model.Requests()[0]; request.Model != "other" || request.LastMessage().Text != "--help" {
		t.Errorf("%s was asked %q", request.Model, request.LastMessage().Text)
	}
	messages, err := transcript.DecodeMessages(agent.Entries("cli:local"))
	var lines []string
	for _, m := range messages {
		lines = append(lines, fmt.Sprintf("%s %q %d", m.Role, m.Content.String(), len(m.Calls)))
	}
	expected := `user "--help" 0, assistant "Looking." 0, assistant "" 1, tool "error: exit status 3\nout\n" 0, assistant "Done." 0`
	if got := strings.Join(lines, ", "); err != nil || got != expected {
		t.Errorf("the tape has %s (%v), expected %s", got, err, expected)
	}
}

func TestThreadPersistsUntilReset(t *testing.T) {
	f := newCLIFixture(t)
	f.model.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return newTextReply("ok") })
	f.startAgent(codex.Config{}).Say("the word is quince")

	agent := f.startAgent(codex.Config{})
	turn := agent.Turn(bubtest.Message("which word?"))
	if turn.Err != nil || !f.isThreadResumed() {
		t.Fatalf("the thread did not survive a restart: %v", turn.Err)
	}
	if u := turn.Events[len(turn.Events)-2].Usage; *u != (bub.Usage{InputTokens: modeltest.InputTokens, CachedTokens: modeltest.CachedTokens, OutputTokens: modeltest.OutputTokens}) {
		t.Errorf("the second turn used %+v, expected only its own tokens", u)
	}

	for _, session := range []bub.SessionID{"other", "temp/1"} {
		m := bubtest.Message("which word?")
		m.SessionID = session
		if turn := agent.Turn(m); turn.Err != nil || f.isThreadResumed() {
			t.Errorf("%s failed with %v, or shares the thread", session, turn.Err)
		}
	}
	for _, command := range []string{",codex.reset", ",tape.reset"} {
		agent.Say(command)
		if agent.Say("the word is quince"); bytes.Count(f.model.LastRequest().Body, []byte("quince")) != 1 {
			t.Errorf("%s kept the thread", command)
		}
	}
}

func TestLegacyAndReleasedThreadRecordsResume(t *testing.T) {
	f := newCLIFixture(t)
	f.model.SetReplyFunc(func(modeltest.Request) modeltest.Reply { return newTextReply("ok") })
	f.startAgent(codex.Config{}).Say("the word is quince")
	rollouts, _ := filepath.Glob(filepath.Join(f.cliHome, "sessions", "*", "*", "*", "*.jsonl"))
	id := regexp.MustCompile(`[0-9a-f-]{36}\.`).FindString(fmt.Sprint(rollouts))
	id = strings.TrimSuffix(id, ".")

	for stored, resumes := range map[string]bool{id: true, "01900000-0000-7000-8000-000000000000": false, "--last": false} {
		f.home = t.TempDir()
		f.writeFile(filepath.Join(f.workspace, ".bub-codex-threads.json"), "\ufeff{\r\n\"cli:local\": \""+stored+"\"}\r\n")
		if f.startAgent(codex.Config{}).Say("which word?"); f.isThreadResumed() != resumes {
			t.Errorf("with %s in bub-codex's file, resumed is %v", stored, !resumes)
		}
	}

	// This is a record as the first release writes it, which every later one must read.
	agent := f.startAgent(codex.Config{})
	records, err := agent.Records(t.Context())
	if err == nil {
		err = records.Write(t.Context(), record.Put(record.Key{Bucket: "codex.threads", ID: agent.State(bubtest.Message("")).Tape.Name()},
			[]byte(`{"version":1,"id":"`+id+`","skills":"e3b0c44298fc1c14","used":{"input_tokens":100,"cached_input_tokens":60,"output_tokens":7}}`)))
	}
	if agent.Say("which word?"); err != nil || !f.isThreadResumed() {
		t.Errorf("the stored thread was not resumed: %v", err)
	}
}

func TestSkillsAndImagesReachCodex(t *testing.T) {
	f := newCLIFixture(t)
	f.skills = []skill.Skill{{Name: "brew", Description: "Makes tea.", Sum: strings.Repeat("a", 64), Files: []skill.File{{Path: "SKILL.md", Data: "Steep it."}}}}
	f.model.SetReplyFunc(func(request modeltest.Request) modeltest.Reply {
		if path := regexp.MustCompile(`Makes tea\. \(file: (.*)\)`).FindStringSubmatch(request.LastMessage().Text); path != nil {
			return newCommandReply(fmt.Sprintf("cat %q", path[1]))
		}
		return newTextReply("ok")
	})
	agent := f.startAgent(codex.Config{YoloMode: true})
	if agent.Say("use $brew"); !strings.Contains(f.model.LastRequest().LastMessage().Text, "Steep it.") {
		t.Errorf("Codex did not read the skill: %+v", f.model.LastRequest().LastMessage())
	}

	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	m := bubtest.Message("and this?")
	m.Media = []bub.Part{{MIME: "image/png", Data: picture.Bytes()}}
	turn, request := agent.Turn(m), f.model.LastRequest()
	if turn.Err != nil || len(request.LastMessage().Media) != 1 || bytes.Count(request.Body, []byte("Makes tea.")) != 1 {
		t.Fatalf("got %v after asking %+v", turn.Err, request.LastMessage())
	}
	leftoverFiles, _ := os.ReadDir(f.workspace)
	if _, err := os.Stat(regexp.MustCompile(`image/png: (.*)\]`).FindStringSubmatch(request.LastMessage().Text)[1]); err == nil || len(leftoverFiles) > 0 {
		t.Errorf("the attachment was left, or the workspace has %v", leftoverFiles)
	}
}

// All these turns share one thread, and Codex persists the sandbox of the previous turn.
func TestOnlyOperatorInYoloModeBypassesSandbox(t *testing.T) {
	f := newCLIFixture(t)
	guest := bubtest.Message("make it")
	guest.Operator = false
	assertTurnError(t, f.startAgent(codex.Config{YoloMode: true}).Turn(guest), "codex.allow_guests")
	if f.model.Requests() != nil {
		t.Fatal("a guest's turn reached the model")
	}

	for _, c := range []struct {
		cfg                   codex.Config
		operator, createsFile bool
	}{
		{codex.Config{YoloMode: true}, true, true},
		{codex.Config{YoloMode: true, AllowGuests: true, Sandbox: "workspace-write"}, false, false},
		{codex.Config{YoloMode: true}, true, true},
		{codex.Config{}, true, false},
	} {
		f.model.AppendReplies(newCommandReply("touch made"), newTextReply("ok"))
		m := bubtest.Message("make it")
		m.Operator = c.operator
		turn := f.startAgent(c.cfg).Turn(m)
		if created := os.Remove(filepath.Join(f.workspace, "made")) == nil; turn.Err != nil || created != c.createsFile {
			t.Errorf("%+v: the file was made: %v; the turn: %v", c, created, turn.Err)
		}
	}
}

func TestCLIFailuresReturnErrors(t *testing.T) {
	f := newCLIFixture(t, modeltest.ErrorReply(http.StatusBadRequest, "no such\nmodel"), modeltest.Reply{Text: "half", OmitEnd: true}, newTextReply(""))
	agent := f.startAgent(codex.Config{})
	for _, expected := range []string{"Codex failed: no such model", "stream", "without an answer"} {
		assertTurnError(t, agent.Turn(bubtest.Message("hi")), expected)
	}
	if entries := agent.Entries("cli:local"); !strings.Contains(entries[len(entries)-1].Text(), "without an answer") {
		t.Errorf("the tape ends with %s", entries[len(entries)-1].Payload)
	}

	f.model.RequireKey("another")
	assertTurnError(t, agent.Turn(bubtest.Message("hi")), `run "codex login"`)
	f.model.Close()
	assertTurnError(t, agent.Turn(bubtest.Message("hi")), "Codex failed: ")
	f.writeFile(filepath.Join(f.cliHome, "config.toml"), "model = [")
	assertTurnError(t, agent.Turn(bubtest.Message("hi")), "config.toml")
}

func TestMissingProgramErrorHasInstallHint(t *testing.T) {
	turn := newFixture(t).startAgent(codex.Config{Program: "no-such-codex"}).Turn(bubtest.Message("hi"))
	assertTurnError(t, turn, "npm install -g @openai/codex")
}
