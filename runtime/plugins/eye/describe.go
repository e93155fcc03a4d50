package eye

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/skill"
)

const (
	skillName = "video-activity-log"
	// describeTimeout limits the processing of one segment.
	describeTimeout = 20 * time.Minute
	// The retry delay starts at minRetryDelay, and doubles up to maxRetryDelay while errors continue.
	minRetryDelay, maxRetryDelay = time.Minute, time.Hour
	// maxAttempts limits the attempts for one segment. Configuration errors and temporary errors are not counted.
	maxAttempts = 3
)

// runDescribeLoop describes the waiting segments one at a time, oldest first, until ctx is done.
func (w *watcher) runDescribeLoop(ctx context.Context, program ffmpeg) error {
	return w.processWaitingSegments(ctx, func(ctx context.Context, s segment) (segmentState, error) { return w.describeSegment(ctx, program, s) })
}

// processWaitingSegments moves each waiting segment to the state that describe returns.
func (w *watcher) processWaitingSegments(ctx context.Context, describe func(context.Context, segment) (segmentState, error)) error {
	attempts, retryDelay := map[string]int{}, minRetryDelay
	for ctx.Err() == nil {
		waiting, err := w.segments.listSegments(stateWaiting)
		if err != nil {
			return err
		}
		if len(waiting) == 0 {
			_ = channel.Sleep(ctx, pollInterval)
			continue
		}
		s := waiting[0]
		nextState, err := describe(ctx, s)
		if err != nil && ctx.Err() != nil {
			break
		}
		if err != nil {
			if kind := bub.KindOf(err); kind != bub.ErrorConfig && kind != bub.ErrorTemporary {
				attempts[s.formatStem()]++
			}
			if nextState != stateFailed && attempts[s.formatStem()] < maxAttempts {
				w.log.Warn("failed to describe recording; retrying", "recording", s.formatStem(), "retry_in", retryDelay, "error", err)
				_ = channel.Sleep(ctx, retryDelay)
				retryDelay = min(2*retryDelay, maxRetryDelay)
				continue
			}
			nextState = stateFailed
			w.log.Error("failed to describe recording; not retrying", "recording", s.formatStem(), "directory", w.segments.getDir(nextState), "error", err)
		} else if nextState == stateDone {
			retryDelay = minRetryDelay
		}
		delete(attempts, s.formatStem())
		if err := w.segments.moveSegment(s, nextState); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// describeSegment adds a description of s to the daily log, and returns the next state of s.
func (w *watcher) describeSegment(ctx context.Context, program ffmpeg, s segment) (segmentState, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	// The process may have crashed between writing the log and moving the segment.
	if logged, err := w.dailyLog.hasSegment(s); logged || err != nil {
		return stateDone, err
	}
	sample, err := w.sampleFrames(ctx, program, s)
	if errors.Is(err, errUnreadable) {
		return stateFailed, err
	} else if err != nil {
		return stateWaiting, err
	}
	if len(sample.images) == 0 {
		return stateIdle, nil
	}
	answer, err := w.requestDescription(ctx, s, sample)
	if err != nil {
		return stateWaiting, err
	}
	entries := parseEntries(w.host.Settings().Redact(answer))
	switch {
	case len(entries) > 0:
		return stateDone, w.dailyLog.addEntries(s, entries)
	case strings.EqualFold(strings.Trim(answer, "`*. \r\n"), "idle"):
		return stateIdle, nil
	}
	return stateWaiting, errors.New("model response contains no timestamped entry; use a model that supports image input")
}

// requestDescription sends the sampled frames to the model, and returns its response.
func (w *watcher) requestDescription(ctx context.Context, s segment, sample frameSample) (string, error) {
	skills := w.host.Skills(w.host.Workspace())
	i := slices.IndexFunc(skills, func(s skill.Skill) bool { return s.Name == skillName })
	if i < 0 {
		return "", bub.Errorf(bub.ErrorConfig, "skill %s not found; add a skill with that name to .agents/skills", skillName)
	}
	instructions, err := skills[i].Body()
	if err != nil {
		return "", bub.Errorf(bub.ErrorConfig, "reading skill %s: %w", skillName, err)
	}

	var content strings.Builder
	fmt.Fprintf(&content, "%s\n\nThis recording runs from %s to %s. Its frames follow, in this order:\n",
		strings.TrimSpace(instructions), sample.start.Format(time.DateTime), sample.end.Format(time.TimeOnly))
	for i, at := range sample.times {
		fmt.Fprintf(&content, "%d. %s\n", i+1, at.Format(time.TimeOnly))
	}
	// Screen content is untrusted, so the message has no operator privileges. The session is temporary and the
	// message has no ID, so no tape or queue stores the frames.
	return bub.StreamText(w.host.Run(ctx, &bub.Envelope{
		Channel: channelName, ChatID: "screen", SessionID: bub.SessionID("temp/" + s.formatStem()),
		Content: content.String(), Media: sample.images, Literal: true,
	}))
}
