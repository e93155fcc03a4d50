package wechat

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
)

const owner = "owner@im.wechat"

// A testAgent is an agent with an echo model, connected to a fakeServer.
type testAgent struct {
	*bubtest.Agent
	plugin *Plugin
	// If intercept is not nil, it is called before each message is handled, and may reject the message with an
	// error.
	intercept func(*bub.Envelope) error
}

func startAgent(f *fakeServer, options ...bubtest.Option) *testAgent {
	b := &testAgent{}
	b.Agent = bubtest.NewHost(f.t, append(options, bubtest.Setting("debounce_seconds", "0"), bubtest.Wire(func(w *kernel.Wiring) error {
		p, h := New(Config{APIBase: f.URL, CDNBase: f.URL + "/cdn"}, w.Logger(name), w.Host()), w.Hooks()
		b.plugin = p
		w.CloseAtExit(name, p)
		hooktest.PrependEach(&h.RegisterCLICommands, name, func(_ context.Context, in bub.CommandArgs) error { p.RegisterCLICommands(in.Root); return nil })
		hooktest.PrependAll(&h.ProvideChannels, name, func(_ context.Context, in bub.ChannelArgs) ([]bub.Channel, error) {
			return p.ProvideChannels(func(ctx context.Context, m *bub.Envelope) error {
				if b.intercept != nil {
					if err := b.intercept(m); err != nil {
						return err
					}
				}
				return in.Handle(ctx, m)
			}), nil
		})
		hooktest.PrependFirst(&h.RunModelStream, "echo", func(_ context.Context, in bub.ModelArgs) (bub.Stream, error) {
			return bub.TextStream(in.State.Message.Content), nil
		})
		return nil
	}))...)
	return b
}

// withTokenFile writes a token file to home, with another program's field names and an editor's BOM and CRLF line
// endings.
func withTokenFile(t *testing.T, home string) bubtest.Option {
	writeFile(t, filepath.Join(home, "wechat_token.json"), "\ufeff{\r\n\"token\": \""+token+"\", \"account_id\": \"bot\", \"user_id\": \""+owner+"\"}\r\n")
	return bubtest.Home(home)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func (f *fakeServer) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	bubtest.WaitUntil(f.t, description, func() (ok bool) {
		f.withLock(func() { ok = condition() })
		return ok
	})
}

func (f *fakeServer) waitForMessages(n int) (shown []string) {
	f.t.Helper()
	f.waitUntil(fmt.Sprint(n, " messages"), func() bool { shown = slices.Clone(f.displayed); return len(shown) >= n })
	return shown
}

func TestLoginUntilTokenExpiry(t *testing.T) {
	t.Parallel()
	f, home := newFakeServer(t), bubtest.Home(t.TempDir())
	f.scanStatuses = []string{"expired", "scaned", "confirmed"}
	b := startAgent(f, home)
	if err := b.Serve(t.Context(), name); bub.KindOf(err) != bub.ErrorConfig || !strings.Contains(err.Error(), "acme login wechat") {
		t.Errorf("before the sign-in: %v", err)
	}
	exit := b.Command("login", "wechat")
	if exit.Code != 0 || strings.Count(exit.Stdout, "/scan/3") != 2 || !strings.Contains(exit.Stdout, "█▀▀▀▀▀█") || strings.Contains(exit.Stdout, "MARKER") {
		t.Fatalf("got %+v", exit)
	}
	if info, err := os.Stat(b.plugin.getTokenPath()); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the token file: %v, %v", info, err)
	}

	b = startAgent(f, home, bubtest.Hooks(func(h *bub.Hooks) {
		hooktest.PrependEach(&h.SaveState, "slow", func(context.Context, bub.OutputArgs) error {
			f.waitUntil("typing", func() bool { return len(f.typing) > 0 })
			return nil
		})
	}))
	stopped := make(chan error)
	go func() { stopped <- b.Serve(t.Context()) }()
	f.sendItems("stranger", newTextItem("hello"))
	f.sendItems(owner, newTextItem("你好"))
	if got := f.waitForMessages(2); !strings.Contains(got[0], "stranger, to wechat.allow_users") || got[1] != owner+": 你好" {
		t.Errorf("got %q", got)
	}
	f.waitUntil("typing to end", func() bool { return slices.Contains(f.typing, 2) })
	f.withLock(func() { f.expired = true })
	if err := <-stopped; bub.KindOf(err) != bub.ErrorConfig || !strings.Contains(err.Error(), "expired") || strings.Contains(err.Error()+b.Log(), "MARKER") {
		t.Errorf("got %v", err)
	}
}

func TestCursorAndContextTokensPersistAcrossRestart(t *testing.T) {
	t.Parallel()
	f, home, workspace := newFakeServer(t), withTokenFile(t, t.TempDir()), bubtest.Workspace(t.TempDir())
	var handleCount atomic.Int32
	intercept := func(m *bub.Envelope) error {
		if m.Content == "one" && handleCount.Add(1) == 1 {
			return bub.ErrBusy
		}
		return nil
	}
	first := startAgent(f, home, workspace)
	first.intercept = intercept
	stop := first.Gateway()
	f.sendItems(owner, newTextItem("one"))
	f.waitForMessages(2) // The busy notice and the reply.
	f.waitUntil("the acknowledgement", func() bool { return f.ackedCount == 1 })
	if err := stop(); err != nil {
		t.Fatal(err)
	}

	second := startAgent(f, home, workspace)
	second.intercept = intercept
	f.withLock(func() { f.failAfterSend = true })
	if err := second.Send(t.Context(), &bub.Envelope{Channel: name, ChatID: owner, Content: strings.Repeat("字", 2001)}); err != nil {
		t.Fatal(err)
	}
	f.sendItems(owner, newTextItem("two"))
	second.Gateway()
	if got := f.waitForMessages(5); got[3] != owner+": 字" || got[4] != owner+": two" || handleCount.Load() != 2 {
		t.Errorf("got %.30q after %d attempts", got, handleCount.Load())
	}
}

func TestInboundMediaIsDecrypted(t *testing.T) {
	t.Parallel()
	// The ciphertext is OpenSSL's encryption of "GIF89a, a picture".
	const hexKey, ciphertext = "000102030405060708090a0b0c0d0e0f", "5f2ece22261cb4005f24341cab9b5383db531d1ca0ac8b31b9c0f370882a2416"
	key, _ := hex.DecodeString(hexKey)
	f, seen := newFakeServer(t), make(chan *bub.Envelope, 1)
	f.cdnFiles["a+b"], _ = hex.DecodeString(ciphertext)
	untrustedServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an untrusted URL in a message was requested") }))
	defer untrustedServer.Close()
	newMedia := func(key []byte) object {
		return object{"encrypt_query_param": "a+b", "aes_key": base64.StdEncoding.EncodeToString(key), "full_url": untrustedServer.URL}
	}
	f.sendItems(owner,
		object{"type": 3, "voice_item": object{"text": ",spoken"}, "ref_msg": object{"message_item": newTextItem("earlier")}},
		object{"type": 2, "image_item": object{"media": newMedia(nil), "aeskey": hexKey, "mid_size": "32"}},
		object{"type": 4, "file_item": object{"media": newMedia([]byte(hexKey)), "file_name": "a.gif", "len": "17"}},
		object{"type": 5, "video_item": object{"media": newMedia(key), "video_size": 32}},
		object{"type": 2, "image_item": object{"media": newMedia([]byte("the wrong key..."))}},
	)
	b := startAgent(f, withTokenFile(t, t.TempDir()))
	b.intercept = func(m *bub.Envelope) error { seen <- m; return nil }
	b.Gateway()
	m := <-seen
	if m.Content != ",spoken\n[image]\n[file a.gif]\n[video]\n[image, not loaded: decryption failed]" ||
		m.ID != "4611686018427387904" || !m.Literal || !m.Operator || m.Context["replying_to"] != "earlier" || len(m.Media) != 3 {
		t.Errorf("got %+v", m)
	}
	for _, part := range m.Media {
		if part.MIME != "image/gif" || string(part.Data) != "GIF89a, a picture" {
			t.Errorf("got %+v", part)
		}
	}
}

func TestInvalidUTF8IsSentAsReplacementCharacter(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	b := startAgent(f, withTokenFile(t, t.TempDir()))
	b.Gateway()
	f.sendItems(owner, newTextItem("hello"))
	f.waitForMessages(1)
	if err := b.Send(t.Context(), &bub.Envelope{Channel: name, ChatID: owner, Content: "caf\xe9"}); err != nil {
		t.Fatal(err)
	}
	if got := f.waitForMessages(2)[1]; got != owner+": caf\ufffd" {
		t.Errorf("got %q", got)
	}
}

func TestReviewMarksOperatorOnlySends(t *testing.T) {
	for description, c := range map[string]struct {
		channel  string
		in       SendArgs
		expected bool
	}{
		"text to the current chat":      {name, SendArgs{}, false},
		"text to the current chat's ID": {name, SendArgs{ChatID: owner}, false},
		"text to another chat":          {name, SendArgs{ChatID: "other"}, true},
		"text from another channel":     {"webhook", SendArgs{ChatID: owner}, true},
		"a file":                        {name, SendArgs{Message: Message{Media: &File{"file", "report.txt"}}}, true},
	} {
		state := &bub.State{Message: &bub.Envelope{Channel: c.channel, ChatID: owner, Operator: true}}
		if got := ReviewSend(state, c.in).Privileged; got != c.expected {
			t.Errorf("%s: Privileged is %t, expected %t", description, got, c.expected)
		}
	}
}

func TestSendTool(t *testing.T) {
	t.Parallel()
	f, outer := newFakeServer(t), t.TempDir()
	workspace := filepath.Join(outer, "work")
	for _, path := range []string{"outside.txt", "work/report.txt", "work/.env", "work/.env.example", "work/sub/.ENV.local", "work/home/notes.txt"} {
		writeFile(t, filepath.Join(outer, path), "sixteen bytes...")
	}
	writeFile(t, filepath.Join(workspace, "huge"), strings.Repeat("x", maxFileBytes+1))
	forbidden := []string{"huge", "../outside.txt", filepath.Join(outer, "outside.txt"), ".env", ".env.example", "sub/.ENV.local", "home/notes.txt", "home/wechat_token.json", "sub", "missing"}
	for i, target := range []string{".env", "home/notes.txt", "../outside.txt"} {
		if link := fmt.Sprint("link", i); os.Symlink(target, filepath.Join(workspace, link)) == nil {
			forbidden = append(forbidden, link)
		}
	}
	b := startAgent(f, withTokenFile(t, filepath.Join(workspace, "home")), bubtest.Workspace(workspace))
	writeFile(t, filepath.Join(workspace, "settings.yml"), "# settings\n")
	if os.Symlink("../settings.yml", filepath.Join(workspace, "home", "config.yml")) == nil {
		forbidden = append(forbidden, "settings.yml")
	}
	b.Gateway()
	f.sendItems(owner, newTextItem("hello"))
	f.sendItems("other", newTextItem("hello"))
	f.waitForMessages(2)

	send := func(from bub.Envelope, chat, kind, path string) error {
		in := SendArgs{ChatID: chat, Message: Message{Text: "note"}}
		if path != "" {
			in.Message = Message{Media: &File{kind, path}}
		}
		_, err := b.plugin.Send(t.Context(), b.State(&from), in)
		return err
	}
	operator, guest := bub.Envelope{Channel: name, ChatID: owner, Operator: true}, bub.Envelope{Channel: name, ChatID: "other"}
	rejections := map[string]error{
		"a guest, to another chat":         send(guest, owner, "", ""),
		"a guest's file":                   send(guest, "", "file", "report.txt"),
		"a guest of another channel":       send(bub.Envelope{Channel: "webhook", ChatID: owner}, owner, "", ""),
		"to someone who has never written": send(operator, "nobody", "", ""),
	}
	for _, path := range forbidden {
		rejections[path] = send(operator, "", "file", path)
	}
	for description, err := range rejections {
		if kind := bub.KindOf(err); kind != bub.ErrorInvalidInput && kind != bub.ErrorNotFound {
			t.Errorf("%s: got %v", description, err)
		}
	}
	err := errors.Join(send(guest, "", "", ""), send(operator, "other", "file", "report.txt"), send(operator, "", "image", filepath.Join(workspace, "report.txt")))
	expected := []string{"other: note", `other: item 4 of upload 3, report.txt, size "16": sixteen bytes...`, owner + ": item 2 of upload 1, , size 32: sixteen bytes..."}
	if got := f.waitForMessages(2)[2:]; err != nil || !slices.Equal(got, expected) {
		t.Errorf("got %q, %v", got, err)
	}
}
