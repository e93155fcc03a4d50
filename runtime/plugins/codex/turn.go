package codex

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/tape"
	"github.com/bubgen/bubgen/runtime/transcript"
)

// A turn is the state of one prompt's execution by Codex.
type turn struct {
	*Plugin
	state *bub.State
	guest bool
	emit  func(bub.Event)

	thread thread
	// runningCalls holds the unfinished tool calls by Codex item ID.
	runningCalls map[string]*bub.ToolCall
	// started, answered and completed record whether Codex has emitted thread.started, an agent message and
	// turn.completed.
	started, answered, completed bool
	// lastError is the last error message that Codex reported.
	lastError string
}

// run runs the turn for prompt, and records it on the tape whether it succeeds or fails.
func (t *turn) run(ctx context.Context, prompt bub.Prompt) error {
	in, err := newInput(prompt)
	defer os.RemoveAll(in.dir)
	if err != nil {
		return err
	}
	if err := t.appendEntries(ctx, transcript.NewMessageEntry(bub.Message{Role: bub.RoleUser, Content: prompt})); err != nil {
		return err
	}
	if err = t.runInThread(ctx, in); err == nil {
		return nil
	}
	kind := bub.KindOf(err)
	if ctx.Err() != nil {
		kind, err = bub.ErrorTemporary, context.Cause(ctx)
	}
	if err := t.appendEntries(ctx, transcript.NewErrorEntry(kind, t.host.Settings().Redact(err.Error()))); err != nil {
		t.log.Warn("failed to append error entry to tape", "session", t.state.Session, "error", err)
	}
	return err
}

// runInThread sends in to the session's thread, or to a new thread if Codex no longer has it.
func (t *turn) runInThread(ctx context.Context, in input) error {
	skills, err := t.formatSkillList()
	if err != nil {
		return err
	}
	if t.thread, err = t.loadThread(ctx, t.state); err != nil {
		return err
	}
	if err = t.sendPrompt(ctx, in, skills); errors.Is(err, errThreadNotFound) {
		t.log.Warn("Codex thread not found; starting a new thread", "session", t.state.Session, "thread", t.thread.ID)
		t.thread = thread{}
		err = t.sendPrompt(ctx, in, skills)
	}
	return err
}

func (t *turn) sendPrompt(ctx context.Context, in input, skills string) error {
	digest := fmt.Sprintf("%.8x", sha256.Sum256([]byte(skills)))
	resumedID, sendsSkills := t.thread.ID, t.thread.SkillsDigest != digest
	if sendsSkills {
		in.text = skills + in.text
	}
	if err := t.runCLI(ctx, in); err != nil {
		return err
	}
	if sendsSkills || t.thread.ID == resumedID {
		t.thread.SkillsDigest = digest
	}
	if err := t.saveThread(ctx, t.state, t.thread); err != nil {
		return err
	}
	if !t.answered {
		return bub.Errorf(bub.ErrorProvider, "Codex ended its turn without an answer; send the message again")
	}
	return nil
}

// appendEntries appends entries to the tape, even if ctx is cancelled.
func (t *turn) appendEntries(ctx context.Context, entries ...tape.Entry) error {
	return t.state.Tape.Append(context.WithoutCancel(ctx), entries...)
}
