package slack

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	slackapi "github.com/slack-go/slack"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
)

// emulatorSeed gives the bot only the scopes in the channel's documentation that the emulator's methods check.
const emulatorSeed = `slack:
  strict_scopes: true
  users: [{name: bot}, {name: ann}]
  tokens:
    - {token: ` + botToken + `, user: bot, scopes: ["chat:write", "files:read", "files:write", "reactions:write"]}
    - {token: xoxp-ann, user: ann, scopes: ["chat:write", "files:read", "files:write", "channels:history", "channels:read"]}
`

// startEmulator starts the npm package emulate behind a slacktest server, which adds Socket Mode.
func startEmulator(t *testing.T) *testServer {
	program, err := exec.LookPath("emulate")
	if testing.Short() || err != nil && os.Getenv("CI") == "" {
		t.Skip("needs the npm package emulate")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	target := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	_ = listener.Close()
	var s *testServer
	s = startServer(t, map[string]func(http.ResponseWriter, *http.Request) bool{"/": func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/apps.connections.open" {
			fmt.Fprintf(w, `{"ok": true, "url": %q}`, s.GetWSURL())
			return true
		}
		// Slack also accepts a token in the form, where the library sends it, but the emulator reads only the header.
		body, _ := io.ReadAll(r.Body)
		if form, _ := url.ParseQuery(string(body)); form.Has("token") {
			r.Header.Set("Authorization", "Bearer "+form.Get("token"))
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		return true
	}})
	s.cfg.APIBase = s.GetAPIURL() + "api/"

	dir := t.TempDir()
	assertEqual(t, os.WriteFile(filepath.Join(dir, "seed.yaml"), []byte(emulatorSeed), 0o600), nil)
	cmd := exec.CommandContext(t.Context(), program, "start", "--service", "slack", "--port", target.Port(), "--seed", "seed.yaml", "--base-url", "http://"+s.ServerAddr)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting emulate: %v", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	bubtest.WaitUntil(t, "the emulator to listen", func() bool {
		conn, err := net.Dial("tcp", target.Host)
		return err == nil && conn.Close() == nil
	})
	return s
}

func TestEmulatorTurnWithFilesPreviewAndReaction(t *testing.T) {
	t.Parallel()
	const general = "C000000001" // The emulator's default channel.
	s, ctx := startEmulator(t), t.Context()
	ann := slackapi.New("xoxp-ann", slackapi.OptionAPIURL(s.cfg.APIBase))
	requireNoError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	identity, err := s.newBot().api.AuthTestContext(ctx)
	requireNoError(err)
	_, err = ann.UploadFileContext(ctx, slackapi.UploadFileParameters{Channel: general, Filename: "in.txt", Content: "input", FileSize: 5})
	requireNoError(err)
	history, err := ann.GetConversationHistoryContext(ctx, &slackapi.GetConversationHistoryParameters{ChannelID: general})
	requireNoError(err)
	root := history.Messages[0]
	awaitThread := func(description string, condition func([]slackapi.Message) bool) (thread []slackapi.Message) {
		t.Helper()
		bubtest.WaitUntil(t, description, func() bool {
			thread, _, _, err = ann.GetConversationRepliesContext(ctx, &slackapi.GetConversationRepliesParameters{ChannelID: general, Timestamp: root.Timestamp})
			requireNoError(err)
			return condition(thread)
		})
		return thread
	}

	s.cfg.AllowUsers = []string{root.User}
	resume := make(chan struct{})
	agent := s.startAgent(nil, bubtest.Setting("stream_output", "true"), bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependFirst(&h.RunModelStream, "model", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return func(yield func(bub.Event, error) bool) {
				if yield(bub.Event{Kind: bub.EventText, Text: fmt.Sprintf("%s: %s", in.State.Session, in.State.Message.Media[0].Data)}, nil) {
					select {
					case <-resume:
						yield(bub.Event{Kind: bub.EventText, Text: " done"}, nil)
					case <-ctx.Done():
					}
				}
			}, nil
		})
	}))
	agent.Gateway()
	s.sendEvent(root.User, general, "<@"+identity.UserID+"> read this", object{"ts": root.Timestamp, "subtype": root.SubType, "files": root.Files})

	chatID := general + ":" + root.Timestamp
	thread := awaitThread("the preview and the reaction", func(m []slackapi.Message) bool { return len(m) == 2 && len(m[0].Reactions) == 1 })
	assertEqual(t, thread[1].Text, "slack:"+chatID+": input")
	close(resume)
	awaitThread("the edited preview", func(m []slackapi.Message) bool {
		return len(m) == 2 && m[1].Text == thread[1].Text+" done" && len(m[0].Reactions) == 0
	})

	requireNoError(agent.Send(ctx, &bub.Envelope{Channel: name, ChatID: chatID, Media: []bub.Part{{Name: "out.txt", Data: []byte("output")}}}))
	file := awaitThread("the file", func(m []slackapi.Message) bool { return len(m) == 3 })[2].Files[0]
	var content bubtest.Buffer
	requireNoError(ann.GetFileContext(ctx, file.URLPrivate, &content))
	assertEqual(t, file.Name+" "+content.String(), "out.txt output")
}
