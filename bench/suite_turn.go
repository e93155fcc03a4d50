package main

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	einomodel "github.com/cloudwego/eino/components/model"
	einotool "github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/plugins/agent"
	"github.com/bubgen/bubgen/runtime/settings"
)

// Both agents have this conversation: the model calls a tool, and streams three chunks, one of which is the tool's result.
const (
	turns        = 2000
	question     = "What is the weather in Oslo?"
	forecastCall = `{"city":"Oslo"}`
	answer       = "It is sunny today."
)

type forecastArgs struct {
	City string `json:"city"`
}

func getForecast(_ context.Context, in forecastArgs) (string, error) {
	if in.City != "Oslo" {
		return "", errors.New("no such city")
	}
	return "sunny", nil
}

func runTurnSuite(h *harness) {
	got := h.compareTrials(15, h.measureOurTurns, h.measureEinoTurns)
	const workload = "a streamed turn with a tool call, in process"
	h.reportRatio(workload, got[0].toDuration(), "eino", got[1].toDuration(), 0.5)
	h.reportRatio(workload+", allocations", got[0].toAllocations(), "eino", got[1].toAllocations(), 0.5)
}

// measureOurTurns uses a new session for each turn, since eino's agent keeps no history.
func (h *harness) measureOurTurns() sample {
	host := h.startKernel(wireAgent)
	messages := make([]bub.Envelope, turns)
	for i := range messages {
		messages[i] = bub.Envelope{Channel: "cli", ChatID: strconv.Itoa(i), Content: question}
	}
	cost := measureLoop(turns, func(i int) {
		var text strings.Builder
		for event, err := range host.Run(h.ctx, &messages[i]) {
			h.assertNoError(err)
			if event.Kind == bub.EventText {
				text.WriteString(event.Text)
			}
		}
		h.assertContains(text.String(), answer)
	})
	h.assertNoError(host.Close(h.ctx))
	return cost
}

// wireAgent wires the agent plugin by hand, with getForecast as the only tool.
func wireAgent(w *kernel.Wiring) error {
	var config agent.Config
	if err := settings.Defaults(&config); err != nil {
		return err
	}
	hooks := w.Hooks()
	p := agent.New(config, w.Logger("agent"), w.Host(), hooks)
	tools := []bub.Tool{bub.Bind(
		bub.Tool{Name: "forecast", Description: "Gives the weather.", Schema: []byte(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`)},
		func(ctx context.Context, _ *bub.State, in forecastArgs) (string, error) { return getForecast(ctx, in) },
	)}
	hooktest.PrependFirst(&hooks.BuildPrompt, "agent.BuildPrompt", func(_ context.Context, a bub.TurnArgs) (bub.Prompt, error) {
		return p.BuildPrompt(a.Message, a.State), nil
	})
	hooktest.PrependFirst(&hooks.RunModelStream, "agent.RunModelStream", func(ctx context.Context, a bub.ModelArgs) (bub.Stream, error) {
		return hook.Guard("agent.RunModelStream", p.RunModelStream(ctx, a)), nil
	})
	hooktest.PrependAll(&hooks.SystemPrompt, "agent.SystemPrompt", func(_ context.Context, a bub.PromptArgs) (string, error) { return p.SystemPrompt(a.State) })
	hooktest.PrependFirst(&hooks.BuildTapeContext, "agent.BuildTapeContext", func(context.Context, bub.NoArgs) (bub.TapeContext, error) { return p.BuildTapeContext(), nil })
	hooktest.PrependAll(&hooks.ProvideTools, "bench.ProvideTools", func(context.Context, bub.StateArgs) ([]bub.Tool, error) { return tools, nil })
	hooktest.PrependFirst(&hooks.ProvideModel, "bench.ProvideModel", func(context.Context, bub.ProviderArgs) (bub.Model, error) { return ourModel{}, nil })
	return nil
}

type ourModel struct{}

func (ourModel) Generate(_ context.Context, r *bub.LLMRequest, emit func(bub.Event)) (*bub.LLMResult, error) {
	last := r.Messages[len(r.Messages)-1]
	if last.Role == bub.RoleUser {
		return &bub.LLMResult{Message: bub.Message{Calls: []bub.ToolCall{{ID: "1", Name: "forecast", Arguments: []byte(forecastCall)}}}}, nil
	}
	for _, text := range []string{"It is ", last.Content.String(), " today."} {
		emit(bub.Event{Kind: bub.EventText, Text: text})
	}
	return &bub.LLMResult{Message: bub.Message{Content: bub.Text(answer)}}, nil
}

func (h *harness) measureEinoTurns() sample {
	tool, err := utils.InferTool("forecast", "Gives the weather.", getForecast)
	h.assertNoError(err)
	peer, err := react.NewAgent(h.ctx, &react.AgentConfig{
		ToolCallingModel: einoModel{},
		ToolsConfig:      compose.ToolsNodeConfig{Tools: []einotool.BaseTool{tool}},
	})
	h.assertNoError(err)
	return measureLoop(turns, func(int) {
		stream, err := peer.Stream(h.ctx, []*schema.Message{schema.SystemMessage("Be helpful."), schema.UserMessage(question)})
		h.assertNoError(err)
		defer stream.Close()
		var text strings.Builder
		for message, err := stream.Recv(); !errors.Is(err, io.EOF); message, err = stream.Recv() {
			h.assertNoError(err)
			text.WriteString(message.Content)
		}
		h.assertContains(text.String(), answer)
	})
}

type einoModel struct{}

func (m einoModel) WithTools([]*schema.ToolInfo) (einomodel.ToolCallingChatModel, error) {
	return m, nil
}

func (einoModel) Generate(context.Context, []*schema.Message, ...einomodel.Option) (*schema.Message, error) {
	return nil, errors.ErrUnsupported
}

func (einoModel) Stream(_ context.Context, messages []*schema.Message, _ ...einomodel.Option) (*schema.StreamReader[*schema.Message], error) {
	last := messages[len(messages)-1]
	if last.Role == schema.User {
		call := schema.ToolCall{ID: "1", Function: schema.FunctionCall{Name: "forecast", Arguments: forecastCall}}
		return schema.StreamReaderFromArray([]*schema.Message{schema.AssistantMessage("", []schema.ToolCall{call})}), nil
	}
	return schema.StreamReaderFromArray([]*schema.Message{
		schema.AssistantMessage("It is ", nil), schema.AssistantMessage(last.Content, nil), schema.AssistantMessage(" today.", nil),
	}), nil
}
