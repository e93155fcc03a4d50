package kernel

import (
	"cmp"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel/internal/approval"
	"github.com/bubgen/bubgen/runtime/kernel/internal/gateway"
	"github.com/bubgen/bubgen/runtime/kernel/internal/inbound"
	"github.com/bubgen/bubgen/runtime/kernel/internal/queue"
	"github.com/bubgen/bubgen/runtime/kernel/internal/report"
	"github.com/bubgen/bubgen/runtime/kernel/internal/routing"
	"github.com/bubgen/bubgen/runtime/kernel/internal/scheduler"
	"github.com/bubgen/bubgen/runtime/kernel/internal/stores"
	"github.com/bubgen/bubgen/runtime/kernel/internal/tools"
	"github.com/bubgen/bubgen/runtime/kernel/internal/turn"
	"github.com/bubgen/bubgen/runtime/kernel/internal/workspace"
	"github.com/bubgen/bubgen/runtime/settings"
	"github.com/bubgen/bubgen/runtime/skill"
)

// host implements [bub.Host] by combining the kernel's components, none of which refers to it.
type host struct {
	*stores.Stores
	*tools.Executor
	*routing.Router
	*inbound.Admitter
	*scheduler.Scheduler

	brand           bub.Brand
	home, workspace string
	settings        *settings.Store
	catalogs        *workspace.Catalogs
	hasModel        bool
}

func (h *host) Brand() bub.Brand       { return h.brand }
func (h *host) Home() string           { return h.home }
func (h *host) Workspace() string      { return h.workspace }
func (h *host) Settings() bub.Settings { return h.settings }

func (h *host) Skills(dir string) []skill.Skill {
	return h.catalogs.Get(cmp.Or(dir, h.workspace)).Skills()
}

func (h *host) SkillDir(s skill.Skill) (string, error) { return h.catalogs.Get(h.workspace).GetDir(s) }

// connectComponents constructs h's components. They read hooks and config only after the wiring has assigned them.
func (h *host) connectComponents(hooks *bub.Hooks, config *bub.Config, reporter *report.Reporter, now func() time.Time, checkReady func() error) {
	h.Stores = &stores.Stores{Hooks: hooks, Closers: new(stores.Closers), DefaultWorkspace: h.workspace, Now: now}
	h.Router = &routing.Router{Hooks: hooks, Reporter: reporter}
	relay := &approval.Relay{
		Reporter: reporter, OpenRecords: h.Records, Send: h.Send, WithTape: h.WithTape,
		GetShutdownSignal: func() <-chan struct{} { return h.Queue().GetShutdownSignal() },
	}
	gate := &approval.Gate{Config: config, Redact: reporter.Redact, FindServed: h.FindServed, Relay: relay}
	h.Executor = &tools.Executor{Hooks: hooks, Config: config, Reporter: reporter, Now: now, RequestApproval: gate.RequestApproval}
	runner := &turn.Runner{
		Hooks: hooks, Config: config, Reporter: reporter, Channels: h.Router,
		WithTape: h.WithTape, RunCommand: h.RunCommand, DefaultWorkspace: h.workspace, Now: now,
	}
	backend := struct {
		*stores.Stores
		*routing.Router
		*turn.Runner
		*approval.Relay
	}{h.Stores, h.Router, runner, relay}
	h.Scheduler = &scheduler.Scheduler{
		Config: config, Reporter: reporter, CheckReady: checkReady, Claim: h.ClaimChannels, OpenTape: h.WithTape,
		NewQueue:   func() *queue.Queue { return queue.New(backend, config, now, reporter.Log) },
		Supervisor: gateway.Supervisor{Records: h.Records, Log: reporter.Log},
	}
	h.Admitter = &inbound.Admitter{
		Hooks: hooks, Config: config, Reporter: reporter, CheckReady: checkReady,
		Channels: h.Router, GetQueue: h.Queue, AnswerRequest: relay.AnswerRequest, DefaultWorkspace: h.workspace,
	}
	h.Handle = h.HandleMessage
}
