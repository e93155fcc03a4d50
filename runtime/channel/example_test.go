package channel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

func ExampleSplit() {
	for _, part := range channel.Split("Run this:\n```sh\nmake build\nmake check\n```", 24) {
		fmt.Printf("%q\n", part)
	}
	// Output:
	// "Run this:"
	// "```sh\nmake build\n```"
	// "```sh\nmake check\n```"
}

func ExampleAddresses() {
	for _, text := range []string{"Acme, hello", "请acme回答", "an acmeist poet"} {
		fmt.Println(channel.Addresses(text, "acme"))
	}
	// Output:
	// true
	// true
	// false
}

func ExampleCutAddress() {
	fmt.Println(channel.CutAddress("@Acme_Bot ,help", "/acme", "@acme_bot"))
	// Output: ,help true
}

func ExampleDoor() {
	handle := func(_ context.Context, m *bub.Envelope) error {
		fmt.Printf("turn for %s, operator: %t\n", m.SenderID, m.Operator)
		return nil
	}
	send := func(_ context.Context, m *bub.Envelope) error {
		fmt.Println(m.Content)
		return nil
	}
	door := channel.NewDoor(channel.AllowList{Users: []string{"1"}, Chats: []string{"team"}}, handle, send, slog.New(slog.DiscardHandler))
	waiting, err := door.Admit(context.Background(), []*channel.Arrival{
		{Message: &bub.Envelope{Channel: "pager", ChatID: "team", SenderID: "1", Content: "hello"}},
		{Message: &bub.Envelope{Channel: "pager", ChatID: "team", SenderID: "2", Content: "hello"}},
		{Message: &bub.Envelope{Channel: "pager", ChatID: "3", SenderID: "3", Content: "hello"}},
	})
	fmt.Println(len(waiting), err)
	// Output:
	// turn for 1, operator: true
	// turn for 2, operator: false
	// You are not in the allow list. To authorize you, the agent's owner can add your id, 3, to pager.allow_users.
	// 0 <nil>
}

func ExampleClient() {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"seen": "%s from %s"}`, r.Method, r.UserAgent())
	}))
	defer service.Close()

	client := &channel.Client{Service: "Pager", UserAgent: "acme/1.4.0"}
	defer client.Close()
	var answer struct{ Seen string }
	err := channel.Retry(context.Background(), slog.New(slog.DiscardHandler), func() error {
		response, err := client.Do(context.Background(), channel.Request{URL: service.URL, Body: channel.JSON("hello")})
		if err != nil {
			return err
		}
		return response.Decode(&answer)
	})
	fmt.Println(answer.Seen, err)
	// Output: POST from acme/1.4.0 <nil>
}

func ExampleLimiter() {
	limiter := channel.Limiter{Interval: time.Hour, Burst: 2}
	for _, chat := range []string{"team", "team", "team", "ada"} {
		fmt.Println(chat, limiter.Allow(chat))
	}
	// Output:
	// team true
	// team true
	// team false
	// ada true
}

func ExampleParts() {
	var parts channel.Parts
	reply := &bub.Envelope{ChatID: "team", Content: "one two"}
	texts := channel.SplitPlain(reply.Content, 4)
	for _, down := range []bool{true, false} { // The gateway retries a failed reply.
		fmt.Println(parts.Send(reply, len(texts), func(i int) error {
			if down && i > 0 {
				return errors.New("the service is down")
			}
			fmt.Println("sent", texts[i])
			return nil
		}))
	}
	// Output:
	// sent one
	// the service is down
	// sent two
	// <nil>
}

func ExampleBot() {
	bot := channel.TokenBot(bub.Brand{Name: "acme", Namespace: "acme"}, "pager", bub.Secret{}, channel.AllowList{})
	fmt.Println(bot.Name(), bub.KindOf(bot.Configured()))
	// Output: pager config
}
