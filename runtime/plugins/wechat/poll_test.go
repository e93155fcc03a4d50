package wechat

import (
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestPendingMessageBlocksNoOtherChatAndSurvivesRestart(t *testing.T) {
	t.Parallel()
	f, home, workspace := newFakeServer(t), withTokenFile(t, t.TempDir()), bubtest.Workspace(t.TempDir())
	first := startAgent(f, home, workspace)
	first.intercept = func(*bub.Envelope) error { return bub.ErrBusy }
	stop := first.Gateway()
	f.sendItems(owner, newTextItem("pending"))
	f.waitUntil("the acknowledgement", func() bool { return f.ackedCount == 1 })
	f.sendItems("stranger", newTextItem("hello"))
	if got := f.waitForMessages(2); !strings.Contains(strings.Join(got, "\n"), "stranger: ") {
		t.Errorf("got %q", got)
	}
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	startAgent(f, home, workspace).Gateway()
	f.waitUntil("the reply", func() bool { return slices.Contains(f.displayed, owner+": pending") })
}

func TestQuotesByIDAndUnknownItems(t *testing.T) {
	t.Parallel()
	f, seen := newFakeServer(t), make(chan *bub.Envelope, 1)
	f.pollFailures = []object{nil, {"ret": -1}}
	b := startAgent(f, withTokenFile(t, t.TempDir()), bubtest.Setting("shutdown_seconds", "0"))
	b.intercept = func(m *bub.Envelope) error { seen <- m; return bub.Errorf(bub.ErrorInvalidInput, "notice") }
	b.Gateway()
	f.sendItems(owner, newTextItem("question"))
	<-seen
	f.waitForMessages(1)
	if err := b.Send(t.Context(), &bub.Envelope{Channel: name, ChatID: owner, Content: "answer"}); err != nil {
		t.Fatal(err)
	}
	for id, expected := range map[any]string{1 << 62: "question", "2": "answer", 404: "[quoted message is not available]"} {
		f.sendItems(owner, object{"type": 99, "ref_msg": object{"svr_id": id}})
		if m := <-seen; m.Context["replying_to"] != expected || m.Content != "[unsupported item: type 99]" {
			t.Errorf("%v: got %+v", id, m)
		}
	}
}

func TestLoginStatuses(t *testing.T) {
	t.Parallel()
	for statuses, expected := range map[string]string{
		"502 need_verifycode need_verifycode confirmed": "Signed in as",
		"verify_code_blocked":                           "too many incorrect",
		"binded_redirect":                               "already connected",
		"new_status":                                    `unknown sign-in status "new_status"`,
	} {
		f := newFakeServer(t)
		f.scanStatuses = strings.Fields(statuses)
		got := startAgent(f).Pipe("11\n 22 \n", "login", "wechat")
		if !strings.Contains(got.Stdout+got.Stderr, expected) || got.Code == 0 && !slices.Equal(f.verifyCodes, []string{"", "", "11", "22"}) {
			t.Errorf("%s: got %q, status %d, codes %q", statuses, got.Stderr, got.Code, f.verifyCodes)
		}
	}
}
