package schedule

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A listedJob is one line of schedule list --json.
type listedJob struct {
	ID              string        `json:"id"`
	Session         bub.SessionID `json:"session_id"`
	Channel         string        `json:"channel"`
	Operator        bool          `json:"operator"`
	Next            time.Time     `json:"next"`
	IntervalSeconds int64         `json:"interval_seconds,omitempty"`
	Cron            string        `json:"cron,omitempty"`
	Timezone        string        `json:"timezone,omitempty"`
	Message         string        `json:"message"`
}

// RegisterCLICommands adds the schedule command.
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the scheduled jobs of all sessions, earliest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return p.printJobs(cmd, asJSON) },
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per job")
	bub.CommandGroup(root, "schedule", "Inspect scheduled jobs").AddCommand(list)
}

func (p *Plugin) printJobs(cmd *cobra.Command, asJSON bool) error {
	jobs, _, err := p.store.listJobs(cmd.Context(), "")
	if err != nil {
		return err
	}
	slices.SortFunc(jobs, compareDueTime)
	if asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		for _, j := range jobs {
			err = cmp.Or(err, encoder.Encode(listedJob{j.ID, j.Session, j.Channel, j.Operator, j.getDueTime(), j.Interval, j.Cron, j.Timezone, j.Message}))
		}
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tNEXT\tREPEATS\tSESSION\tMESSAGE")
	for _, j := range jobs {
		repeats := cmp.Or(strings.Join(strings.Fields(j.Cron), " "), "once")
		if j.Interval > 0 {
			repeats = "every " + (time.Duration(j.Interval) * time.Second).String()
		}
		// Guests choose the message, so it is quoted to escape control characters.
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.60q\n", j.ID, j.formatNextRun(), repeats, j.Session, j.Message)
	}
	return table.Flush()
}
