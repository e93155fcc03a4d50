package schedule

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestCommandListsTheJobsOfAllSessions(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		r := w.startReplica()
		daily := r.addJob(w.newState("ops", true), AddArgs{Message: "report\x1b[2J", Cron: "0 9 * * *"})
		hourly := r.addJob(w.newState("guest", false), AddArgs{Message: "ping", IntervalSeconds: 3600})
		for args, expected := range map[string]string{
			"schedule list": "ID        NEXT                  REPEATS       SESSION  MESSAGE\n" +
				hourly + `  2000-01-01T01:00:00Z  every 1h0m0s  guest    "ping"` + "\n" +
				daily + `  2000-01-01T09:00:00Z  0 9 * * *     ops      "report\x1b[2J"` + "\n",
			"schedule list --json": `{"id":"` + hourly + `","session_id":"guest","channel":"chat","operator":false,"next":"2000-01-01T01:00:00Z","interval_seconds":3600,"timezone":"UTC","message":"ping"}` + "\n" +
				`{"id":"` + daily + `","session_id":"ops","channel":"chat","operator":true,"next":"2000-01-01T09:00:00Z","cron":"0 9 * * *","timezone":"UTC","message":"report\u001b[2J"}` + "\n",
		} {
			var output strings.Builder
			root := new(cobra.Command)
			r.RegisterCLICommands(root)
			root.SetOut(&output)
			root.SetArgs(strings.Fields(args))
			if err := root.ExecuteContext(t.Context()); err != nil || output.String() != expected {
				t.Errorf("%s printed\n%s%v\nexpected\n%s", args, &output, err, expected)
			}
		}
	})
}

func TestAddWarnsIfNoChannelCanDeliverTheReply(t *testing.T) {
	runWithFixture(t, func(t *testing.T, w *testFixture) {
		w.cfg.MaxSessionJobs = 3
		r := w.startReplica()
		for channel, expected := range map[string]bool{"chat": false, "cli": true, "missing": true} {
			state := w.newState("ops", true)
			state.Message.Channel = channel
			result, err := r.Add(t.Context(), state, AddArgs{Message: "x", AfterSeconds: 60})
			if err != nil || strings.Contains(result, "\nwarning: ") != expected {
				t.Errorf("%s: got %q, %v", channel, result, err)
			}
		}
	})
}
