package gateway

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/modeltest"
)

// A control is a scenario in which something acts on a running turn: ,quit, steering, an approval or a compaction.
// Each run has its own chat and number, and its messages have the form "control VERB NUMBER".
var controlPattern = regexp.MustCompile(`control (\w+) \d+`)

const (
	// firstControlChat is above the Telegram chats of sendMessages.
	firstControlChat = 1_000_000
	summaryText      = "the summary of a control"
)

// startControls repeats every control until stop is called. stop runs each once more, when no fault is active, and
// checks that it has its effect.
func (c *cluster) startControls() (stop func()) {
	var runners sync.WaitGroup
	var isStopping atomic.Bool
	var number atomic.Int64
	for expected, run := range map[string]func(number int) string{
		"stopped by ,quit": c.runQuit, "steered": c.runSteering, "approved": c.runApproval, "compacted": c.runCompaction,
	} {
		runners.Go(func() {
			outcomeCounts := map[string]int{}
			for isLast := false; !isLast && c.t.Context().Err() == nil; {
				isLast = isStopping.Load()
				outcome := run(int(number.Add(1)))
				if outcome != expected && (isLast || !strings.Contains(outcome, "interrupted")) {
					c.t.Errorf("got %q, expected %q", outcome, expected)
				}
				outcomeCounts[fmt.Sprintf("%.30s", outcome)]++
				time.Sleep(200 * time.Millisecond)
			}
			c.t.Log(outcomeCounts)
		})
	}
	c.t.Cleanup(runners.Wait)
	return func() { isStopping.Store(true); runners.Wait() }
}

// replyToControl returns the model's reply to r, and false if r is not part of a control.
func (c *cluster) replyToControl(r modeltest.Request) (modeltest.Reply, bool) {
	if strings.HasPrefix(r.LastMessage().Text, "<transcript>") {
		return modeltest.TextReply(summaryText), true
	}
	messages := controlPattern.FindAllSubmatch(r.Body, -1)
	if len(messages) == 0 {
		return modeltest.Reply{}, false
	}
	text, verb := string(messages[len(messages)-1][0]), string(messages[len(messages)-1][1])
	isFirstStep := r.LastMessage().Role == "user"
	hasSummary := strings.Contains(string(r.Body), summaryText)
	if isFirstStep && !hasSummary {
		c.mu.Lock()
		if c.turnCounts[text]++; c.turnCounts[text] > 1 && verb != "overflow" {
			c.t.Errorf("%q had two turns", text)
		}
		c.mu.Unlock()
	}
	switch {
	case verb == "hold":
		return modeltest.Reply{Text: "never", Hold: make(chan struct{})}, true
	case verb == "loop":
		time.Sleep(time.Second)
		return modeltest.ToolCallReply("tape_info", fmt.Sprintf("{%*s}", len(r.Messages), "")), true
	case verb == "steer":
		return modeltest.TextReply("steered"), true
	case verb == "approve" && isFirstStep:
		return modeltest.ToolCallReply("schedule_list", "{}"), true
	case verb == "approve" && strings.Contains(r.LastMessage().Text, "no scheduled jobs"):
		return modeltest.TextReply("approved"), true
	case verb == "overflow" && !hasSummary:
		return modeltest.ContextLengthReply(), true
	case verb == "overflow":
		return modeltest.TextReply("compacted"), true
	default:
		return modeltest.TextReply("last message: " + r.LastMessage().Text), true
	}
}

// postControl returns the outcome of content, and checks that another replica returns the same for its ID.
func (c *cluster) postControl(replicaIndex, number int, content string) string {
	post := func(i int) string {
		return c.postUntilOutcome(c.replicas[i%len(c.replicas)], fmt.Sprint("control-", number), content[max(len(content)-32, 0):], content)
	}
	outcome := post(replicaIndex)
	if repeated := post(replicaIndex + 1); repeated != outcome {
		c.t.Errorf("%q has the outcomes %q and %q", content, outcome, repeated)
	}
	return outcome
}

// postDuringTurn starts a turn for first, posts second to another replica, and returns the outcome of first.
func (c *cluster) postDuringTurn(number int, first, second string) (outcome string) {
	var isDone atomic.Bool
	var turn sync.WaitGroup
	turn.Go(func() { outcome = c.postControl(number, number, first); isDone.Store(true) })
	c.pollUntil(func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return isDone.Load() || c.turnCounts[first] > 0
	})
	c.postControl(number+1, number, second)
	turn.Wait()
	return outcome
}

// pollUntil is bubtest.WaitUntil for goroutines other than the test's.
func (c *cluster) pollUntil(condition func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !condition() && c.t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Error("a control timed out")
			return
		}
	}
}

func (c *cluster) runQuit(number int) string {
	return c.postDuringTurn(number, fmt.Sprint("control hold ", number), ",quit")
}

func (c *cluster) runSteering(number int) string {
	return c.postDuringTurn(number, fmt.Sprint("control loop ", number), fmt.Sprint("control steer ", number))
}

func (c *cluster) runCompaction(number int) string {
	if outcome := c.postControl(number, number, makeRandomText(16000)+fmt.Sprint("control fill ", number)); strings.Contains(outcome, "interrupted") {
		return outcome
	}
	return c.postControl(number+1, number, fmt.Sprint("control overflow ", number))
}

func (c *cluster) runApproval(number int) (outcome string) {
	chat, isAnswered := firstControlChat+number, false
	c.telegram.addUserMessage(chat, fmt.Sprint("control approve ", number))
	c.pollUntil(func() bool {
		for _, text := range c.telegram.getDeliveredTexts(chat) {
			if match := regexp.MustCompile(`,approve \w+`).FindString(text); match != "" && !isAnswered {
				c.telegram.addUserMessage(chat, match)
				isAnswered = true
			} else if text == "approved" || strings.Contains(text, "this message was interrupted") || strings.HasPrefix(text, "last message") {
				outcome = text
			}
		}
		return outcome != ""
	})
	return outcome
}

// TestControlsSurviveKillsOnFiles kills two gateways that share a home directory, while the controls run.
func TestControlsSurviveKillsOnFiles(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	model := startStrictModel(t, c.handleModelRequest)
	for i := range 2 {
		r := newFileReplica(t, fmt.Sprint("replica-number-", i), model)
		if i > 0 {
			r.home, r.workspace = c.replicas[0].home, c.replicas[0].workspace
		}
		c.addReplica(r)
	}
	stopControls := c.startControls()
	for range selectCount(4, 50) {
		time.Sleep(rand.N(3 * time.Second))
		r := c.replicas[rand.N(len(c.replicas))]
		r.sendSignal(syscall.SIGKILL)
		<-r.exited
		r.startGateway()
	}
	stopControls()
	if !slices.ContainsFunc(model.Requests(), func(r modeltest.Request) bool { return r.APIKey() == c.replicas[1].name }) {
		t.Error("the second replica ran no turn")
	}
}
