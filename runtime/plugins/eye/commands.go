package eye

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bubgen/bubgen/runtime/bub"
)

// RegisterCLICommands adds the commands "eye on", "eye off" and "eye status".
func (p *Plugin) RegisterCLICommands(root *cobra.Command) {
	w := p.watcher
	on := &cobra.Command{Use: "on", Short: "Consent to recording and describing the screen", Args: cobra.NoArgs, RunE: w.enableRecording}
	on.Flags().BoolP("yes", "y", false, "consent without a prompt")
	bub.CommandGroup(root, "eye", "Record a daily log of screen activity").AddCommand(
		on,
		&cobra.Command{Use: "off", Short: "Stop recording, including in a running agent", Args: cobra.NoArgs, RunE: w.disableRecording},
		&cobra.Command{Use: "status", Short: "Show whether recording is on, and its disk usage", Args: cobra.NoArgs, RunE: w.printStatus},
	)
}

// formatConsentNotice returns the text that tells the user what is recorded and where it is sent.
func (w *watcher) formatConsentNotice() string {
	text := fmt.Sprintf("While %s runs a gateway or a chat, everything on your screen is recorded in %s (at most %d MB).\n",
		w.host.Brand().Name, w.segments, w.cfg.MaxDiskMB)
	if !w.cfg.AutoUnderstandEnabled {
		return text + "No frames are sent to the model while eye.auto_understand_enabled is false.\n"
	}
	model, _ := w.host.Settings().Get("model")
	return text + fmt.Sprintf("Frames are sent to the model (%s), and therefore to its provider.\n"+
		"They show whatever you can see, private messages and passwords included.\n", cmp.Or(model, "the agent's"))
}

func (w *watcher) enableRecording(cmd *cobra.Command, _ []string) error {
	if _, err := w.findFFmpeg(); err != nil {
		return err
	}
	out, name := cmd.OutOrStdout(), w.host.Brand().Name
	fmt.Fprint(out, w.formatConsentNotice())
	if yes, _ := cmd.Flags().GetBool("yes"); !yes {
		fmt.Fprint(out, "Turn recording on? [y/N] ")
		answers := make(chan string, 1)
		go func() { // A read from stdin cannot be canceled.
			line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
			answers <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case <-cmd.Context().Done():
			return cmd.Context().Err()
		case answer := <-answers:
			if answer != "y" && answer != "yes" {
				return bub.Errorf(bub.ErrorInvalidInput, "recording was not enabled; to consent, answer y or pass --yes")
			}
		}
	}
	if err := w.consent.grantConsent(); err != nil {
		return err
	}
	fmt.Fprintf(out, "Recording is on. It starts with \"%s gateway\", and stops with \"%[1]s eye off\".\n", name)
	return nil
}

func (w *watcher) disableRecording(cmd *cobra.Command, _ []string) error {
	if err := w.consent.revokeConsent(); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Recording is off, and no more frames are sent to the model. Existing recordings are in %s.\n", w.segments)
	return nil
}

func (w *watcher) printStatus(cmd *cobra.Command, _ []string) error {
	out := cmd.OutOrStdout()
	if w.consent.isGranted() {
		fmt.Fprint(out, "Recording is on.\n", w.formatConsentNotice())
	} else {
		fmt.Fprintf(out, "Recording is off. Turn it on with: %s eye on\n", w.host.Brand().Name)
	}
	fmt.Fprintf(out, "\nDaily logs: %s\nRecordings:\n", w.dailyLog.dir)
	for _, s := range []segmentState{stateLive, stateWaiting, stateDone, stateIdle, stateFailed} {
		segments, err := w.segments.listSegments(s)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %-8s %5d  %7.1f MB\n", s, len(segments), float64(sumSizes(segments))/(1<<20))
	}
	return nil
}
