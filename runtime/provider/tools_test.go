package provider_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/runtime/bub"
)

const (
	unionSchema = `{"anyOf":[{"$ref":"#/$defs/ByID"},{"properties":{"kind":{"const":"name"},"name":{"type":"string"}},"required":["kind","name"]}],` +
		`"$defs":{"ByID":{"properties":{"kind":{"const":"id"},"id":{"type":"integer"}},"required":["kind","id"]}}}`
	recursiveSchema = `{"type":"object","properties":{"tree":{"$ref":"#/$defs/Node"}},` +
		`"$defs":{"Node":{"type":"object","properties":{"next":{"$ref":"#/$defs/Node"}},"additionalProperties":false}}}`
)

// sendSchema returns the schema that d sends for a tool with the schema source.
func sendSchema(t *testing.T, d dialect, source string) string {
	t.Helper()
	server := modeltest.Start(t, modeltest.TextReply("ok"))
	r := newRequest(newUserMessage("hi"))
	r.Tools = []bub.Tool{{Name: "tool", Schema: json.RawMessage(source)}}
	mustGenerate(t, d.newModel(t, server), r)
	tool := decodeJSON[struct {
		Tools []struct {
			Function    struct{ Parameters json.RawMessage }
			Parameters  json.RawMessage
			InputSchema json.RawMessage `json:"input_schema"`
		}
	}](t, server.Requests()[0].Body).Tools[0]
	return string(slices.Concat(tool.Function.Parameters, tool.Parameters, tool.InputSchema))
}

func TestSchemaRootIsFlattened(t *testing.T) {
	for source, expected := range map[string]string{
		recursiveSchema: recursiveSchema,
		`{}`:            `{"properties":{},"type":"object"}`,
		`{"type":"object","properties":{"a":{"type":"array","maxItems":9007199254740993}}}`:                 `{"properties":{"a":{"items":{},"maxItems":9007199254740993,"type":"array"}},"type":"object"}`,
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b","a"]}]}`: `{"properties":{"a":{},"b":{}},"required":["a","b"],"type":"object"}`,
		`{"$ref":"#"}`: `{"properties":{},"type":"object"}`,
		unionSchema: `{"$defs":{"ByID":{"properties":{"id":{"type":"integer"},"kind":{"const":"id"}},"required":["kind","id"]}},` +
			`"description":"Give all the arguments of one of these sets: [[\"kind\",\"id\"],[\"kind\",\"name\"]]",` +
			`"properties":{"id":{"type":"integer"},"kind":{"anyOf":[{"const":"id"},{"const":"name"}]},"name":{"type":"string"}},"required":["kind"],"type":"object"}`,
	} {
		for _, d := range apis {
			if got := sendSchema(t, d, source); got != expected {
				t.Errorf("%s:\ngot      %s\nexpected %s", d, got, expected)
			}
		}
	}
}

func TestGeminiSchemaIsOpenAPISubset(t *testing.T) {
	gemini := dialect{provider: "gemini"}
	for property, expected := range map[string]string{
		`{"type":["string","null"],"description":"D.","$comment":"c"}`: `{"description":"D.","nullable":true,"type":"string"}`,
		`{"const":"a"}`:                   `{"enum":["a"],"type":"string"}`,
		`{"type":"integer","enum":[1,2]}`: `{"description":"Allowed values: [1,2]","type":"integer"}`,
		`{"oneOf":[{"type":"string"},{"type":"number","exclusiveMinimum":0}],"description":"D."}`: `{"anyOf":[{"description":"D.","type":"string"},{"description":"D. exclusiveMinimum: 0","type":"number"}]}`,
		`{"type":"object","additionalProperties":{"type":"integer"},"required":["x"]}`:            `{"description":"Schema of each value: {\"type\":\"integer\"}","properties":{},"type":"object"}`,
		`true`: `{"anyOf":[{"type":"string"},{"type":"number"},{"type":"boolean"},{"properties":{},"type":"object"}]}`,
	} {
		got := sendSchema(t, gemini, `{"type":"object","properties":{"p":`+property+`}}`)
		if expected := `{"properties":{"p":` + expected + `},"type":"object"}`; got != expected {
			t.Errorf("got      %s\nexpected %s", got, expected)
		}
	}
	if got := sendSchema(t, gemini, recursiveSchema); strings.Count(got, `"next"`) != 2 {
		t.Errorf("got %s, expected two levels of the recursion", got)
	}
	if got := sendSchema(t, gemini, unionSchema); !strings.Contains(got, `{"enum":["id"],"type":"string"}`) {
		t.Errorf("got %s", got)
	}
}

func TestSchemaExpansionIsBounded(t *testing.T) {
	definitions, union := `"d40":{"type":"string"}`, `{"type":"string"}`
	for i := range 40 {
		definitions += fmt.Sprintf(`,"d%d":{"properties":{"a":{"$ref":"#/$defs/d%d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1)
		union = `{"anyOf":[{},{}],"properties":{"a":` + union + `}}`
	}
	for _, source := range []string{`{"$ref":"#/$defs/d0","$defs":{` + definitions + `}}`, union} {
		if size := len(sendSchema(t, dialect{provider: "gemini"}, source)); size > 1<<20 {
			t.Errorf("the schema has %d bytes", size)
		}
	}
}

func TestExcessToolsAreCalledThroughDispatcher(t *testing.T) {
	forEachDialect(t, []dialect{chatAPI, responsesAPI}, func(t *testing.T, d dialect) {
		const arguments = `{"name":"tool_152","arguments":"{\"n\":1}"}`
		server := modeltest.Start(t, modeltest.ToolCallReply("call_unlisted_tool", arguments), modeltest.TextReply("ok"))
		model, r := d.newModel(t, server), &bub.LLMRequest{Messages: []bub.Message{newUserMessage("hi")}}
		for i := range 153 {
			r.Tools = append(r.Tools, bub.Tool{Name: fmt.Sprint("tool_", i), Description: "Counts."})
		}
		m := mustGenerate(t, model, r).Message
		r.Messages = append(r.Messages, withToolResults(m)...)
		mustGenerate(t, model, r)
		if got := formatCalls(m.Calls); got != `call_001 tool_152 {"n":1}` {
			t.Errorf("got %s", got)
		}
		sent := server.LastRequest()
		if len(sent.Tools) != 128 || strings.Count(sent.System, ": Counts.") != 153-127 || sent.Messages[1].Calls[0].Arguments != arguments {
			t.Errorf("sent %d tools, %+v and the system prompt %s", len(sent.Tools), sent.Messages[1], sent.System)
		}
	})
}

func TestToolWithRejectedSchemaMovesBehindDispatcher(t *testing.T) {
	for _, message := range []string{
		"tools.1.custom.input_schema.properties: a key has invalid characters",
		"Invalid schema for function 'bare': the pattern is not a regular expression",
		"tools[0].function_declarations[1].parameters: the value is invalid",
	} {
		server := modeltest.Start(t, modeltest.ErrorReply(http.StatusBadRequest, message), modeltest.TextReply("one"), modeltest.TextReply("two"))
		model := messagesAPI.newModel(t, server)
		for range 2 {
			mustGenerate(t, model, newRequest(newUserMessage("hi")))
			if sent := server.LastRequest(); fmt.Sprint(sent.Tools) != "[fs_read call_unlisted_tool]" || !strings.Contains(sent.System, "bare: ") {
				t.Errorf("%s: sent %s", message, sent.Body)
			}
		}
	}
}
