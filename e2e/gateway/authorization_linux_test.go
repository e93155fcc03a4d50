package gateway

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestScheduledJobIsReauthorizedOnEachRun(t *testing.T) {
	t.Parallel()
	const chat = 5
	var mu sync.Mutex
	mayWrite := map[string]bool{} // keyed by the API key of each process whose turn reached the model
	model := startStrictModel(t, func(r modeltest.Request) modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		mayWrite[r.APIKey()] = slices.Contains(r.Tools, "fs_write")
		return modeltest.TextReply("done")
	})
	telegram := startFakeTelegram(t)
	telegram.addUserMessage(chat, ",schedule.add hello interval_seconds=1")
	r := newReplica(t, agenttest.Build(t, "team"), "the-only-replica", pgtest.Start(t).URL(), model)
	r.withSettings(map[string]string{"TELEGRAM_TOKEN": "99:token", "TELEGRAM_API_BASE": telegram.URL + "/" + r.name})

	for _, c := range []struct{ role, users, chats, expected string }{
		{"as-an-operator", fmt.Sprint(telegramUser), "0", "true true"},
		{"as-a-guest", "0", fmt.Sprint(chat), "true false"},
		{"as-unauthorized", "0", "0", "false false"},
		{"listed-again", fmt.Sprint(telegramUser), "0", "true true"},
	} {
		r.withSettings(map[string]string{"API_KEY": c.role, "TELEGRAM_ALLOW_USERS": c.users, "TELEGRAM_ALLOW_CHATS": c.chats})
		r.startGateway()
		var ran, wrote bool
		bubtest.WaitUntil(t, "the job to come due "+c.role, func() bool {
			mu.Lock()
			defer mu.Unlock()
			wrote, ran = mayWrite[c.role]
			return ran || strings.Contains(r.log.String(), "no longer on the channel's allow list")
		})
		if got := fmt.Sprint(ran, wrote); got != c.expected {
			t.Errorf("%s, whether the job ran and could write is %s, expected %s", c.role, got, c.expected)
		}
		r.sendSignal(syscall.SIGTERM)
		<-r.exited
	}
}
