package channel_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
)

func TestSendResumesAtFailedPart(t *testing.T) {
	var parts channel.Parts
	var sent []int
	send := func(m *bub.Envelope, failingIndex int) {
		t.Helper()
		err := parts.Send(m, 3, func(i int) error {
			if i == failingIndex {
				return errors.New("down")
			}
			sent = append(sent, i)
			return nil
		})
		if (err != nil) != (failingIndex >= 0) {
			t.Errorf("failing at %d gave %v", failingIndex, err)
		}
	}
	first, duplicate := &bub.Envelope{Content: "long"}, &bub.Envelope{Content: "long"}
	send(first, 1)
	send(first, 2)
	send(duplicate, -1)
	send(first, -1)
	send(first, -1) // The message was delivered, so this call starts at part 0.
	if expected := []int{0, 1, 0, 1, 2, 2, 0, 1, 2}; !slices.Equal(sent, expected) {
		t.Errorf("sent %v, expected %v", sent, expected)
	}
}
