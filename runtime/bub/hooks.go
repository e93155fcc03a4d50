// Package bub is the contract between the kernel and plugins. It defines the [Hooks] that make
// up a turn, their argument and result types, and the [Host] through which a plugin calls the
// kernel.
//
// A plugin implements a hook with an exported method or function of the hook's name. Its
// parameters are any fields of the hook's argument struct, matched by type, and optionally a
// [context.Context] and the struct itself.
package bub

import (
	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/hook"
	"github.com/bubgen/bubgen/runtime/record"
	"github.com/bubgen/bubgen/runtime/tape"
)

// Hooks declares the hookspecs that every agent has.
//
// The generator has no built-in knowledge of them. The options in a field's tag are:
//
//	reversed  plugins of lower priority are called first
//	default   the kernel has an implementation, which is called last
//	tools     //bub:tool and //bub:command functions are added to this table
//	join=H    implementations are added to H's table; to and from name the
//	          functions that convert their results to H's, and back
type Hooks struct {
	// ResolveSession returns the session that a message belongs to.
	ResolveSession hook.First[MessageArgs, SessionID] `bub:"default"`
	// AdmitMessage decides whether a message is queued, steered or dropped.
	AdmitMessage hook.First[AdmitArgs, Admission] `bub:"default"`
	// LoadState initializes the turn's State.
	LoadState hook.Each[TurnArgs] `bub:"reversed"`
	// BuildPrompt converts a message to the model's prompt.
	BuildPrompt hook.First[TurnArgs, Prompt] `bub:"default"`
	// RunModel returns the complete response to a prompt. It shares one call order with
	// RunModelStream.
	RunModel hook.First[ModelArgs, string] `bub:"join=RunModelStream,to=TextStream,from=StreamText"`
	// RunModelStream returns the response to a prompt as a stream of events.
	RunModelStream hook.First[ModelArgs, Stream] `bub:"default"`
	// SaveState runs after the model stage, even if that fails, panics or is canceled.
	SaveState hook.Each[OutputArgs]
	// RenderOutbound converts the output to outbound messages. By default, the sender gets one
	// reply.
	RenderOutbound hook.All[OutputArgs, []*Envelope]
	// DispatchOutbound delivers a message. The kernel's implementation sends it to its channel.
	DispatchOutbound hook.Each[MessageArgs] `bub:"default"`
	// OnError is notified of every error in a turn.
	OnError hook.Each[ErrorArgs]

	// SystemPrompt returns a section of the system prompt.
	SystemPrompt hook.All[PromptArgs, string] `bub:"reversed"`
	// ContinuePrompt returns a user message to append after a step's tool results.
	ContinuePrompt hook.First[PromptArgs, string]
	// SummarizeContext returns the summary that replaces messages when the context is compacted.
	// Without a result, the model writes it.
	SummarizeContext hook.First[SummaryArgs, string]
	// BeforeLLMCall may modify a model request, or return a response instead of sending it.
	BeforeLLMCall hook.First[LLMCallArgs, *LLMDecision]
	// AfterLLMCall receives the outcome of each model request.
	AfterLLMCall hook.Each[LLMResultArgs]
	// BeforeToolCall may modify a tool call, deny it, require approval, or return its result. An
	// error denies the call.
	BeforeToolCall hook.First[ToolCallArgs, *ToolDecision]
	// AfterToolCall receives the result of each tool call, and may modify it.
	AfterToolCall hook.Each[ToolResultArgs]

	// ProvideTapeStore returns the tape store. The kernel closes it at exit.
	ProvideTapeStore hook.First[NoArgs, tape.Store] `bub:"default"`
	// ProvideRecordStore returns the store of records and leases. The kernel closes it at exit.
	ProvideRecordStore hook.First[NoArgs, record.Store] `bub:"default"`
	// ProvideTapeSidecar declares an additional tape for each session.
	ProvideTapeSidecar hook.All[NoArgs, *tape.Sidecar]
	// BuildTapeContext returns the function that converts tape entries to messages.
	BuildTapeContext hook.First[NoArgs, TapeContext]
	// ProvideSteeringInbox returns the buffer for messages that are steered into a running turn.
	ProvideSteeringInbox hook.First[NoArgs, SteeringInbox] `bub:"default"`
	// ProvideChannels returns channels and background services. For duplicate names, the first is
	// used.
	ProvideChannels hook.All[ChannelArgs, []Channel]
	// ProvideModelOptions lists the models that a session may select.
	ProvideModelOptions hook.All[SessionArgs, *ModelOptions]
	// RegisterCLICommands adds subcommands to the agent's root command.
	RegisterCLICommands hook.Each[CommandArgs]
	// OnboardConfig prompts for settings during the onboard command.
	OnboardConfig hook.Each[OnboardArgs] `bub:"reversed"`
	// ValidateOnboarding checks the values of onboard --set, which [Settings.Get] returns during the
	// call. If it fails, nothing is saved.
	ValidateOnboarding hook.Each[NoArgs]
	// DiagnoseSetup runs the checks of a plugin for the doctor command. It returns a failed check as a
	// finding, because an error skips the checks of other plugins.
	DiagnoseSetup hook.All[NoArgs, []Finding] `bub:"reversed"`
	// ProvideTools returns tools, and is called at each step. For duplicate names, the first is
	// used.
	ProvideTools hook.All[StateArgs, []Tool] `bub:"tools"`
	// ProvideModel returns a client for a provider's model.
	ProvideModel hook.First[ProviderArgs, Model]
}

// NextModel is the parameter type that makes a RunModelStream implementation a wrapper. Its
// Call method runs the remaining implementations.
type NextModel = hook.First[ModelArgs, Stream]

// The argument structs of the hooks. The fields of each have distinct types, so that
// parameters can be matched by type.
type (
	// NoArgs is the argument struct of hooks without arguments.
	NoArgs struct{}

	// MessageArgs holds the arguments of ResolveSession and DispatchOutbound.
	MessageArgs struct{ Message *Envelope }

	// AdmitArgs holds the arguments of AdmitMessage.
	AdmitArgs struct {
		Message *Envelope
		Session SessionID
		Turn    TurnSnapshot
	}

	// TurnArgs holds the arguments of LoadState and BuildPrompt.
	TurnArgs struct {
		Message *Envelope
		Session SessionID
		State   *State
	}

	// ModelArgs holds the arguments of RunModel and RunModelStream.
	ModelArgs struct {
		Prompt  Prompt
		Session SessionID
		State   *State
	}

	// OutputArgs holds the arguments of SaveState and RenderOutbound.
	OutputArgs struct {
		Message *Envelope
		Session SessionID
		State   *State
		Output  Output
	}

	// ErrorArgs holds the arguments of OnError.
	ErrorArgs struct {
		Stage   Stage
		Err     error
		Message *Envelope
	}

	// PromptArgs holds the arguments of SystemPrompt and ContinuePrompt.
	PromptArgs struct {
		Prompt Prompt
		State  *State
	}

	// SummaryArgs holds the arguments of SummarizeContext.
	SummaryArgs struct {
		// Messages start with the previous summary, if there is one. They must not be modified.
		Messages []Message
		// MaxTokens is the length at which the summary is truncated.
		MaxTokens int
		State     *State
	}

	// LLMCallArgs holds the arguments of BeforeLLMCall.
	LLMCallArgs struct {
		Request *LLMRequest
		State   *State
	}

	// LLMResultArgs holds the arguments of AfterLLMCall.
	LLMResultArgs struct {
		Request *LLMRequest
		Result  *LLMResult
		State   *State
	}

	// ToolCallArgs holds the arguments of BeforeToolCall.
	ToolCallArgs struct {
		Call  *ToolCall
		State *State
	}

	// ToolResultArgs holds the arguments of AfterToolCall.
	ToolResultArgs struct {
		Call   *ToolCall
		Result *ToolResult
		State  *State
	}

	// ChannelArgs holds the arguments of ProvideChannels.
	ChannelArgs struct{ Handle MessageHandler }

	// SessionArgs holds the arguments of ProvideModelOptions.
	SessionArgs struct{ Session SessionID }

	// CommandArgs holds the arguments of RegisterCLICommands.
	CommandArgs struct{ Root *cobra.Command }

	// OnboardArgs holds the arguments of OnboardConfig.
	OnboardArgs struct {
		Settings Settings
		Asker    Asker
	}

	// StateArgs holds the arguments of ProvideTools.
	StateArgs struct{ State *State }

	// ProviderArgs holds the arguments of ProvideModel.
	ProviderArgs struct{ Spec ModelSpec }
)

// CommandGroup returns parent's subcommand called name. If there is none, it adds one with the
// description short. It lets several plugins register commands in one group from
// RegisterCLICommands.
func CommandGroup(parent *cobra.Command, name, short string) *cobra.Command {
	for _, c := range parent.Commands() {
		if c.Name() == name {
			return c
		}
	}
	group := &cobra.Command{
		Use:   name,
		Short: short,
		// Cobra validates arguments only for a runnable command. Without these fields, a misspelled
		// subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	parent.AddCommand(group)
	return group
}
