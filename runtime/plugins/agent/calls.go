package agent

import (
	"bytes"
	"context"
	"slices"

	"github.com/bubgen/bubgen/runtime/bub"
)

// maxParallelCalls limits the number of tool calls that one step runs concurrently.
const maxParallelCalls = 16

// A toolSet holds a step's tools: declared has their declared names, and forModel the form that is sent to the
// model. It is shared between turns, and immutable.
type toolSet struct{ declared, forModel []bub.Tool }

// getToolSet returns the tools that state may use. It caches the last set, because the tools rarely change.
func (p *Plugin) getToolSet(ctx context.Context, state *bub.State) (*toolSet, error) {
	tools, err := p.host.Tools(ctx, state)
	if err != nil {
		return nil, err
	}
	if last := p.lastTools.Load(); last != nil && slices.EqualFunc(last.declared, tools, hasSameDefinition) {
		return last, nil
	}
	set := &toolSet{declared: tools, forModel: make([]bub.Tool, len(tools))}
	for i, t := range tools {
		set.forModel[i] = bub.Tool{Name: bub.ModelToolName(t.Name), Description: t.Description, Schema: t.Schema}
	}
	p.lastTools.Store(set)
	return set, nil
}

func hasSameDefinition(a, b bub.Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && a.ReadOnly == b.ReadOnly && bytes.Equal(a.Schema, b.Schema)
}

// A callMode determines which adjacent calls of a step may run concurrently: those of the same mode, except
// exclusiveCall. A subagent may have side effects, so it does not overlap with read-only calls.
type callMode int

const (
	exclusiveCall callMode = iota
	readOnlyCall
	subagentCall
)

// A callTask is a tool call and its pending result.
type callTask struct {
	call   bub.ToolCall
	mode   callMode
	result *bub.ToolResult
	// done is closed when result is set. It is nil if the call runs alone.
	done chan struct{}
}

// newTask returns the task for call, under the tool's declared name. An unknown name is unchanged.
func (s *toolSet) newTask(call bub.ToolCall) callTask {
	task := callTask{call: call}
	if i := slices.IndexFunc(s.forModel, func(t bub.Tool) bool { return t.Name == call.Name }); i >= 0 {
		if task.call.Name = s.declared[i].Name; s.declared[i].ReadOnly {
			task.mode = readOnlyCall
		} else if task.call.Name == subagentTool {
			task.mode = subagentCall
		}
	}
	return task
}

// callTools runs calls so that their effects occur in call order, and emits and records their results in that order.
func (l *loop) callTools(ctx context.Context, calls []bub.ToolCall) ([]bub.Prompt, error) {
	tasks := make([]callTask, len(calls))
	for i, call := range calls {
		tasks[i] = l.tools.newTask(call)
	}
	results := make([]bub.Prompt, 0, len(tasks))
	var budget mediaBudget
	for len(tasks) > 0 {
		batchSize := 1
		for batchSize < len(tasks) && tasks[0].mode != exclusiveCall && tasks[batchSize].mode == tasks[0].mode {
			batchSize++
		}
		results, tasks = append(results, l.runBatch(ctx, tasks[:batchSize], &budget)...), tasks[batchSize:]
	}
	return results, l.history.appendResults(ctx, calls, results)
}

// runBatch runs tasks concurrently, and returns their results in order.
func (l *loop) runBatch(ctx context.Context, tasks []callTask, budget *mediaBudget) []bub.Prompt {
	for i := range tasks {
		l.out.emitEvent(bub.Event{Kind: bub.EventToolCall, Call: &tasks[i].call})
	}
	if len(tasks) == 1 {
		l.runTask(ctx, &tasks[0])
	} else {
		l.startWorkers(ctx, tasks)
	}

	results := make([]bub.Prompt, len(tasks))
	for i := range tasks {
		t := &tasks[i]
		if t.done != nil {
			<-t.done
		}
		results[i] = budget.buildResult(l.spillIfTooLong(ctx, t.call.Name, t.result.String()), t.result.Media)
		l.out.emitEvent(bub.Event{Kind: bub.EventToolResult, Call: &t.call, Result: t.result})
	}
	return results
}

func (l *loop) startWorkers(ctx context.Context, tasks []callTask) {
	queue := make(chan *callTask, len(tasks))
	for i := range tasks {
		tasks[i].done = make(chan struct{})
		queue <- &tasks[i]
	}
	close(queue)
	for range min(len(tasks), maxParallelCalls) {
		go func() {
			for t := range queue {
				l.runTask(ctx, t)
				close(t.done)
			}
		}()
	}
}

func (l *loop) runTask(ctx context.Context, t *callTask) {
	if ctx.Err() != nil {
		t.result = &bub.ToolResult{Err: bub.Errorf(bub.ErrorTemporary, "turn cancelled before this call started")}
		return
	}
	t.result = l.host.CallTool(ctx, l.state, &t.call)
}
