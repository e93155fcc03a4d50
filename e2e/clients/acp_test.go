package clients

import (
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

func TestACPClient(t *testing.T) {
	t.Parallel()
	writeReply := func(content string) modeltest.Reply {
		return modeltest.ToolCallReply("fs_write", `{"path":"notes.txt","content":"`+content+`\n"}`)
	}
	repliesByPrompt := map[string]modeltest.Reply{
		"Approve":                       writeReply("buy tea"),
		"Deny":                          writeReply("buy rum"),
		"Cancel the permission request": writeReply("buy gin"),
		"Cancel the stream":             {Text: "Waiting", Hold: make(chan struct{})},
		"Use the denied tool":           modeltest.ToolCallReply("fs_edit", `{"path":"notes.txt","old":"tea","new":"rum"}`),
		"Plan, and use my server": {Calls: []modeltest.Call{
			{Name: "update_plan", Arguments: `{"plan":[{"step":"Shop","status":"pending"}]}`},
			{Name: "mcp_peer_fs_read", Arguments: `{"path":"notes.txt"}`},
		}},
	}
	b := newBrand(t,
		modeltest.Reply{Reasoning: "I need the file.", Calls: []modeltest.Call{{Name: "fs_read", Arguments: `{"path":"notes.txt"}`}}},
		modeltest.TextReply("You need to buy milk."),
	)
	b.model.SetReplyFunc(func(request modeltest.Request) modeltest.Reply {
		text := request.LastMessage().Text
		if reply, ok := repliesByPrompt[text[strings.LastIndexByte(text, '\n')+1:]]; ok {
			return reply
		}
		return modeltest.TextReply(text)
	})
	b.runScript(t, "@agentclientprotocol/sdk", "acp.mjs")

	first, last := b.model.Requests()[0], b.model.LastRequest()
	if len(first.LastMessage().Media) != 1 || slices.Contains(first.Tools, "fs_edit") {
		t.Errorf("the first request has media %v and tools %v; expected one image, and no fs_edit", first.LastMessage().Media, first.Tools)
	}
	if last.Model != "other" || !strings.Contains(last.Messages[0].Text, "Read my notes") {
		t.Errorf("the loaded session lost its model or its history: %s", last.Body)
	}
}
