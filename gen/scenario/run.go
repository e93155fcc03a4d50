package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/internal/files"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// Options configure [RunCases].
type Options struct {
	// Record sends the turns without a script to the real model, and saves the exchanges. Live sends every turn to it.
	Record, Live bool
	// Repeat is the number of runs of each case. It is at least 1.
	Repeat int
	// User is the source of the real model's settings.
	User protocol.User
	// Execute runs job on the wiring of brand.
	Execute func(ctx context.Context, brand string, job protocol.Job) (*protocol.Trace, error)
}

// RunCases runs cases in parallel, and returns their results in order.
func RunCases(ctx context.Context, cases []Case, options Options) ([]Result, error) {
	var group errgroup.Group
	group.SetLimit(max(runtime.GOMAXPROCS(0), 4)) // A run also waits for tools and models.
	runs := make([][]Result, len(cases))
	for i, c := range cases {
		runs[i] = make([]Result, options.Repeat)
		for j := range runs[i] {
			group.Go(func() error {
				if ctx.Err() == nil {
					runs[i][j] = c.runOnce(ctx, options)
				}
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	results := make([]Result, len(cases))
	for i := range cases {
		results[i] = mergeResults(runs[i])
	}
	return results, nil
}

func (c Case) runOnce(ctx context.Context, options Options) (result Result) {
	result = Result{Case: c, RunCount: 1, Failures: slices.Clone(c.Problems)}
	defer func(start time.Time) {
		if result.Duration = time.Since(start); len(result.Failures) == 0 {
			result.PassCount, result.Conversation = 1, ""
		}
	}(time.Now())
	if c.Problems.HasErrors() {
		return result
	}
	job, recorded, err := c.newJob(options)
	if err != nil {
		result.Failures.Errorf(diag.StaleRecording, diag.FileStart(c.RecordingFile), "cannot read the recording: %v", err).Fixf("run: bubgen test --record")
		return result
	}
	trace, err := c.executeInTempDir(ctx, options, job)
	if err != nil {
		result.Failures.Errorf(diag.ScenarioFailed, diag.FileStart(c.File), "%v", err)
		return result
	}
	result.Conversation = formatConversation(c.turns, trace)
	if result.Failures = c.checkNames(trace); len(result.Failures) == 0 {
		for i, t := range trace.Turns {
			result.Failures.Add(checkTurn(c.turns[i], job.Turns[i], recorded.byTurn[i], t))
		}
	}
	for i, t := range trace.Turns {
		if job.User != nil && job.Turns[i].Script == nil {
			result.addUsage(t.Exchanges)
		}
		if options.Record && t.ModelError != "" && len(result.Failures) == 0 {
			result.Failures.Errorf(diag.ScenarioFailed, c.turns[i].pos, "a failed model request cannot be recorded: %s", t.ModelError).Fixf("run the command again")
		}
	}
	if options.Record && len(result.Failures) == 0 {
		result.IsRecorded, err = writeRecording(c.RecordingFile, c.turns, trace)
		result.Failures.AddError(diag.FileStart(c.RecordingFile), err)
	}
	return result
}

// newJob returns the job of c without its directory, and the recording that it replays.
func (c Case) newJob(options Options) (job protocol.Job, recorded recording, err error) {
	hasUnscriptedTurn := slices.ContainsFunc(c.turns, func(t *turn) bool { return t.Script == nil })
	if options.Live || options.Record && hasUnscriptedTurn {
		job.User = &options.User
	} else if hasUnscriptedTurn {
		if recorded, err = readRecording(c.RecordingFile); err != nil {
			return job, recorded, err
		}
	}
	if job.Model, job.Constants = recorded.model, slices.Collect(maps.Values(c.files)); c.config != nil {
		job.ConfigKeys = c.config.Keys()
	}
	for i, t := range c.turns {
		jobTurn := t.Turn
		if options.Live {
			jobTurn.Script = nil
		} else if t.Script != nil {
			delete(recorded.byTurn, i)
		}
		for _, e := range recorded.byTurn[i] {
			jobTurn.Recorded = append(jobTurn.Recorded, protocol.RecordedResponse{Digest: e.Request.ComputeDigest(), Response: e.Response})
		}
		for _, stub := range t.Stubs {
			job.Constants = append(job.Constants, stub.Text)
		}
		job.Turns = append(job.Turns, jobTurn)
	}
	return job, recorded, nil
}

// executeInTempDir runs job in a new directory with c's files and settings, and then removes that.
func (c Case) executeInTempDir(ctx context.Context, options Options, job protocol.Job) (*protocol.Trace, error) {
	dir, err := os.MkdirTemp("", "bubgen-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	job.Dir = files.ResolveSymlinks(dir)
	// .git ends the agent's search of parent directories for AGENTS.md and skills.
	for _, name := range []string{".git", protocol.WorkspaceDir, protocol.UserHomeDir, protocol.AgentHomeDir, protocol.TempDir} {
		err = errors.Join(err, os.Mkdir(filepath.Join(dir, name), 0o700))
	}
	for name, content := range c.files {
		path := filepath.Join(dir, protocol.WorkspaceDir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	if c.config != nil {
		text, encodeErr := json.Marshal(c.config.ToPlain()) // JSON is valid YAML.
		err = errors.Join(err, encodeErr, os.WriteFile(filepath.Join(dir, protocol.AgentHomeDir, "config.yml"), text, 0o600))
	}
	if err != nil {
		return nil, err
	}
	trace, err := options.Execute(ctx, c.Brand, job)
	if err == nil && len(trace.Errors) > 0 {
		err = errors.New(trace.Errors[0])
	}
	return trace, err
}
