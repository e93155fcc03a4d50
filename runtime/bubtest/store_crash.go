package bubtest

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bubgen/bubgen/runtime/tape"
)

// TestStoreCrashes checks that a store does not lose, duplicate or reorder entries
// when two processes append to one tape and are killed at random points.
//
// The worker processes are this test binary, rerunning the calling test, which must
// be top-level. Only the parent calls newLocation, to create an empty directory or
// database; every process passes its result to open. The environment variable
// BUBTEST_KILLS sets the number of kills, which is 20 by default.
func TestStoreCrashes(t *testing.T, newLocation func() string, open func(t *testing.T, location string) tape.Store) {
	newEntry := func(worker, n int) tape.Entry {
		e, _ := tape.Event(strconv.Itoa(worker), []any{n, getCrashPadding(n)}) // Strings and numbers always marshal.
		return e
	}
	if location, worker, ok := getCrashWorker(); ok {
		c := tapeSuite{t, open(t, location)}
		for n := 0; ; n++ {
			c.appendEntries("t", newEntry(worker, n))
			acknowledgeWrite(int64(n))
		}
	}

	location := newLocation()
	acknowledged := killWorkers(t, location)
	c := tapeSuite{t, open(t, location)}
	stored := make([]int, len(acknowledged))
	var lastID int64
	for e, err := range c.store.Read(t.Context(), "t", tape.Query{}) {
		worker, _ := strconv.Atoi(e.Name())
		if err != nil || e.ID <= lastID || !areEqualEntries([]tape.Entry{e}, []tape.Entry{newEntry(worker, stored[worker])}) {
			t.Fatalf("after the id %d: got %v, %s; expected entry %d of process %d", lastID, err, formatEntries([]tape.Entry{e}), stored[worker], worker)
		}
		lastID = e.ID
		stored[worker]++
	}
	for worker, acks := range acknowledged {
		if stored[worker] < len(acks) {
			t.Errorf("process %d appended %d entries, and %d are stored", worker, len(acks), stored[worker])
		}
	}
	last := tape.Anchor("after the crashes", nil)
	c.appendEntries("t", last)
	c.assertEntries("t", tape.Query{FromAnchor: last.Name(), Limit: 1}, []tape.Entry{last})
}

// getCrashPadding makes every eighth write large enough for a kill to tear it.
func getCrashPadding(n int) string {
	if n%8 == 7 {
		return strings.Repeat("行", 20_000)
	}
	return "行"
}

const (
	crashLocationVar = "BUBTEST_CRASH_LOCATION"
	crashWorkerVar   = "BUBTEST_CRASH_WORKER"
	crashAckPrefix   = "acknowledged "
)

// getCrashWorker returns the store's location and the worker's index if this process is a worker.
func getCrashWorker() (location string, worker int, ok bool) {
	worker, err := strconv.Atoi(os.Getenv(crashWorkerVar))
	return os.Getenv(crashLocationVar), worker, err == nil
}

// acknowledgeWrite reports to the parent process that write n has returned. It exits if the parent has exited.
func acknowledgeWrite(n int64) {
	if _, err := fmt.Print(crashAckPrefix, n, "\n"); err != nil {
		os.Exit(1)
	}
}

// killWorkers runs and kills workers, two at a time, and returns the writes that each acknowledged.
func killWorkers(t *testing.T, location string) [][]int64 {
	killCount, err := strconv.Atoi(cmp.Or(os.Getenv("BUBTEST_KILLS"), "20"))
	if err != nil {
		t.Fatalf("BUBTEST_KILLS: %v", err)
	}
	acknowledged := make([][]int64, killCount)
	var wg sync.WaitGroup
	for first := range 2 {
		wg.Go(func() {
			for worker := first; worker < killCount && !t.Failed(); worker += 2 {
				var err error
				if acknowledged[worker], err = runAndKillWorker(t, location, worker); err != nil {
					t.Errorf("process %d: %v", worker, err)
				}
			}
		})
	}
	wg.Wait()
	return acknowledged
}

func runAndKillWorker(t *testing.T, location string, worker int) (acks []int64, err error) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+regexp.QuoteMeta(t.Name())+"$", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), crashLocationVar+"="+location, crashWorkerVar+"="+strconv.Itoa(worker))
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var errorLines []string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		n, err := strconv.ParseInt(strings.TrimPrefix(lines.Text(), crashAckPrefix), 10, 64)
		if err != nil {
			errorLines = append(errorLines, lines.Text())
		} else if acks = append(acks, n); len(acks) == 1 {
			time.AfterFunc(rand.N(10*time.Millisecond), func() { _ = cmd.Process.Kill() })
		}
	}
	if err := cmd.Wait(); len(acks) == 0 || len(errorLines) > 0 {
		return nil, fmt.Errorf("worker exited before it was killed (%w):\n%s", err, strings.Join(errorLines, "\n"))
	}
	return acks, nil
}
