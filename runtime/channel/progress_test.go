package channel_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

func TestPreviewsAreThrottledAndStopAtLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		previews := channel.Previews{Limit: 8, Interval: time.Second, Show: func(_ context.Context, _ *bub.Envelope, id, text string) (string, error) {
			shown = append(shown, id+":"+text)
			return "p", nil
		}}
		inbound := &bub.Envelope{ID: "1", ChatID: "a"}
		for _, r := range "abcdefghijklmnop" {
			if err := previews.Stream(t.Context(), inbound, bub.Event{Kind: bub.EventText, Text: string(r)}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(400 * time.Millisecond)
		}
		if expected := []string{":a", "p:abcd", "p:abcdefg", "p:abcdefgh"}; !slices.Equal(shown, expected) {
			t.Errorf("got %q, expected %q", shown, expected)
		}
		if first, second := previews.End(inbound.Reply("")), previews.End(inbound.Reply("")); first != "p" || second != "" {
			t.Errorf("End gave %q, then %q", first, second)
		}
	})
}

func TestKeepTypingContinuesOnlyAfterTemporaryErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := []error{nil, bub.Errorf(bub.ErrorTemporary, "reset"), errors.New("blocked"), nil}
		channel.KeepTyping(t.Context(), time.Second, func() (err error) {
			err, results = results[0], results[1:]
			return err
		})
		if len(results) != 1 {
			t.Errorf("%d results remain", len(results))
		}
	})
}
