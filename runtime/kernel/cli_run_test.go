package kernel_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel/internal/cli"
)

const pngHeader = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

func TestRunEventsPrintsOneLinePerEvent(t *testing.T) {
	model := bubtest.NewModel(bubtest.Call("show", `{"path":"a"}`), bubtest.Say("Done").WithUsage(bub.Usage{InputTokens: 9, OutputTokens: 1}))
	a := bubtest.NewHost(t, bubtest.WithModel(model), bubtest.Tools(newEchoTool("show")))
	assertEqual(t, a.Command("run", "--events", "--session-id", "job", "Hi").Stdout,
		`{"event":"tool_call","data":{"id":"call_1_1","name":"show","arguments":"{\"path\":\"a\"}"}}
{"event":"tool_result","data":{"id":"call_1_1","name":"show","result":"{\"path\":\"a\"}"}}
{"event":"text","data":{"text":"Done"}}
{"event":"usage","data":{"input_tokens":9,"cached_tokens":0,"output_tokens":1}}
{"event":"final","data":{"session_id":"job","replies":[{"content":"Done"}]}}
`)
	assertContains(t, a.Command("run", "--events", "Hi").Stdout, `{"event":"error","data":{"error":{"kind":"unknown","message":`)
}

func TestRunJSONReportsEveryFailure(t *testing.T) {
	model := bubtest.NewModel(bubtest.Call("show", `{"path`), bubtest.Fail(bub.Errorf(bub.ErrorProvider, "overloaded")))
	a := bubtest.NewHost(t, bubtest.WithModel(model), bubtest.Tools(newEchoTool("show")))
	for _, c := range []struct {
		exit     bubtest.Exit
		code     int
		expected []string
	}{
		{a.Command("run", "--json", "Hi"), 1, []string{`"kind": "provider"`, "overloaded", `"arguments": "{\"path"`, `"session_id": "cli:`}},
		{a.Command("run", "--json"), 2, []string{`"kind": "invalid_input"`, `"tool_calls": []`}},
		{a.Command("run", "--json", "--new", "--session-id", "a", "Hi"), 2, []string{"cannot be combined"}},
		{a.Command("run", "--json", "--schema", "missing.json", "Hi"), 1, []string{"--schema missing.json"}},
		{a.Command("run", "--json", "--attach", "-", "-"), 2, []string{"only once"}},
		{a.Command("run", "--json", "--attach", "-", ",help"), 2, []string{"--literal"}},
		{a.Pipe(pngHeader, "run", "--json", "-"), 1, []string{"binary data", "--attach"}},
		{a.Pipe("PK\x03\x04\x00", "run", "--json", "--attach", "-", "Hi"), 1, []string{"unsupported format"}},
		{bubtest.Execute(t, newGreeterDistribution(), []string{"run", "--json", "Hi"}, bubtest.Setting("greet.word", "fatal")), 1, []string{"cannot say that"}},
	} {
		assertEqual(t, c.exit.Code, c.code)
		assertEqual(t, json.Valid([]byte(c.exit.Stdout)), true)
		assertContains(t, c.exit.Stdout, c.expected...)
	}
}

func TestRunAttachesTextAndMedia(t *testing.T) {
	model := bubtest.NewModel(bubtest.Say("Seen"))
	a := bubtest.NewHost(t, bubtest.WithModel(model))
	path := filepath.Join(t.TempDir(), "a,b.dat")
	requireNoError(t, os.WriteFile(path, []byte(pngHeader), 0o600))
	assertEqual(t, a.Pipe("GIF8 is text\n", "run", "--attach", path, "--attach", "-", "Look").Code, 0)
	prompt := model.Requests()[0].Messages[0].Content
	assertEqual(t, prompt.String(), "Look\n<attachment name=\"stdin\">\nGIF8 is text\n</attachment>")
	assertList(t, []string{prompt[1].MIME, prompt[1].Name, string(prompt[1].Data)}, "image/png", "a,b.dat", pngHeader)
}

func TestRunReportsUnreadStdinWithoutReadingIt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the content of a pipe is not detected on Windows")
	}
	a := bubtest.NewHost(t, withEchoModel())
	for _, content := range []string{"", "data"} {
		reader, writer, err := os.Pipe()
		requireNoError(t, err)
		defer reader.Close()
		defer writer.Close() // A read to the end would block.
		_, err = writer.WriteString(content)
		requireNoError(t, err)
		var output bubtest.Buffer
		command := (&cli.Run{RunTurn: a.Run, Settings: a.Settings()}).NewCommand()
		command.SetIn(reader)
		command.SetOut(&output)
		command.SetErr(&output)
		command.SetArgs([]string{"Hi"})
		requireNoError(t, command.ExecuteContext(t.Context()))
		assertEqual(t, strings.Count(output.String(), "--attach -"), min(len(content), 1))
	}
}
