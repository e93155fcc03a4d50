package telegram

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

func TestMessageKindsAreConvertedToText(t *testing.T) {
	for fields, expected := range map[string]string{
		`"contact": {"first_name": "Ada", "phone_number": "+1"}`:                         "[contact Ada, +1]",
		`"venue": {"title": "Inn", "address": "A St"}, "location": {"latitude": 1}`:      "[venue Inn, A St] [location 1, 0]",
		`"dice": {"emoji": "🎲", "value": 6}`:                                             "[dice 🎲 6]",
		`"poll": {"question": "Tea?", "options": [{"text": "yes"}]}`:                     "[poll] Tea?\n- yes",
		`"checklist": {"title": "Trip", "tasks": [{"text": "a", "completion_date": 5}]}`: "[checklist] Trip\n[x] a",
		`"hologram": {}, "caption": "look"`:                                              "[unsupported message: hologram]\nlook",
		`"text": "hi", "sticker": 5`:                                                     "hi",
		`"pinned_message": {}`:                                                           "",
		`"rich_message": {"blocks": [
			{"type": "heading", "text": "Plan"},
			{"type": "paragraph", "text": ["a ", {"type": "bold", "text": ["b", {"type": "custom_emoji", "alternative_text": "!"}]}]},
			{"type": "list", "items": [{"label": "1.", "has_checkbox": true, "blocks": [{"type": "paragraph", "text": "step"}]}]},
			{"type": "table", "cells": [[{"text": "x"}, {"text": "y"}]]},
			{"type": "pre", "language": "go", "text": "f()"},
			{"type": "photo", "photo": [{"file_id": "p"}], "caption": {"text": "view"}},
			{"type": "hologram"}]}`: "# Plan\na b!\n1. [ ] step\n| x | y |\n```go\nf()\n```\nview\n[unsupported block: hologram]",
	} {
		var m message
		if err := json.Unmarshal([]byte(`{"message_id": 1, "date": 1, `+fields+`}`), &m); err != nil || m.getContent() != expected {
			t.Errorf("%s: got %q, %v; expected %q", fields, m.getContent(), err, expected)
		}
	}
}

func TestEachTopicHasItsOwnSession(t *testing.T) {
	t.Parallel()
	f := newFakeServer(t)
	f.sendMessage(owner, group, object{"text": "a", "is_topic_message": true, "message_thread_id": 7})
	f.sendMessage(owner, group, object{"text": "b", "is_topic_message": true, "message_thread_id": 8})
	f.sendMessage(owner, group, object{"text": "c", "message_thread_id": 9}) // A reply thread is not a topic.
	b := startAgent(f, token, nil, bubtest.Setting("shutdown_seconds", "0"))
	b.Gateway()
	f.awaitAcknowledged()
	var sessions []bub.SessionID
	for _, m := range b.listHandled() {
		sessions = append(sessions, m.SessionID)
	}
	if !slices.Equal(sessions, []bub.SessionID{"telegram:-100:7", "telegram:-100:8", ""}) {
		t.Errorf("got %q", sessions)
	}
	err := b.Send(t.Context(), &bub.Envelope{Channel: name, ChatID: fmt.Sprint(group), SessionID: sessions[1], Content: "reminder"})
	if got := f.listCalls("sendMessage"); err != nil || len(got) != 1 || got[0].Thread != 8 {
		t.Errorf("got %+v, %v", got, err)
	}
}
