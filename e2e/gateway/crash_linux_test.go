package gateway

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
)

// toolStepCount is the number of steps with tool calls in each turn.
const toolStepCount = 2

// A tapeVerifier runs turns of an agent, and records what must not be lost: every message sent to the provider,
// and every reply printed.
type tapeVerifier struct {
	*agent
	database *pgtest.Server
	// requestArrived receives a value for each model request.
	requestArrived chan struct{}

	mu                               sync.Mutex
	markerCount                      int
	session                          string
	sentMessages                     map[string][]modeltest.Message
	sessions                         map[string]string // keyed by marker
	requestedMarkers, printedMarkers []string
}

// runForEachStore runs test for each of stores, and then verifies the tapes.
func runForEachStore(t *testing.T, test func(*testing.T, *tapeVerifier), stores ...string) {
	t.Parallel()
	for _, store := range stores {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			v := &tapeVerifier{requestArrived: make(chan struct{}, 1024), session: "first", sentMessages: map[string][]modeltest.Message{}, sessions: map[string]string{}}
			model := startStrictModel(t, v.handleModelRequest)
			switch store {
			case "filetape":
				v.agent = newAgent(t, agenttest.Build(t, "bub"), "BUB", model)
			case "sqlite":
				binary := agenttest.BuildManifest(t, "name = 'lite'\nextends = 'bub'\nwithout = ['filetape']\nplugins = ['sqlite']\n")
				v.agent = newAgent(t, binary, "LITE", model)
			case "postgres":
				v.database = pgtest.Start(t)
				v.agent = newAgent(t, agenttest.Build(t, "team"), "TEAM", model).withSettings(map[string]string{"POSTGRES_URL": v.database.URL()})
			}
			test(t, v)
			v.runTurn()
			answered := verifyTurns(t, v.exportTapes())
			v.mu.Lock()
			defer v.mu.Unlock()
			for _, marker := range v.requestedMarkers {
				if _, found := answered[marker]; !found {
					t.Errorf("%s reached the provider, and is not on the tape", marker)
				}
			}
			for _, marker := range v.printedMarkers {
				if !answered[marker] {
					t.Errorf("the answer to %s was printed, and is not on the tape", marker)
				}
			}
		})
	}
}

func (v *tapeVerifier) handleModelRequest(r modeltest.Request) modeltest.Reply {
	v.mu.Lock()
	defer v.mu.Unlock()
	marker, _ := parseLastUserMessage(r)
	session := v.sessions[marker]
	// The request of a process that was killed may be read after the next one's.
	older, newer := v.sentMessages[session], r.Messages
	for len(newer) > 0 && newer[len(newer)-1].Role == "user" { // A failed turn removes its user message from the context.
		newer = newer[:len(newer)-1]
	}
	if len(newer) < len(older) {
		older, newer = newer, older
		if marker == fmt.Sprint("mark-", v.markerCount) {
			v.t.Errorf("the context of %s has shrunk from %d messages to %d", marker, len(newer), len(older))
		}
	}
	if len(older) > 0 && !reflect.DeepEqual(older, newer[:len(older)]) {
		v.t.Errorf("the context of %s lacks something that an earlier request had", marker)
	}
	v.sentMessages[session], v.requestedMarkers = newer, append(v.requestedMarkers, marker)
	select {
	case v.requestArrived <- struct{}{}:
	default:
	}
	return buildToolLoopReply(r, toolStepCount)
}

// nextRunArgs returns the arguments that run a message with a new marker.
func (v *tapeVerifier) nextRunArgs() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.markerCount++
	marker := fmt.Sprint("mark-", v.markerCount)
	v.sessions[marker] = v.session
	return []string{"run", "--session-id", v.session, marker}
}

func (v *tapeVerifier) recordOutput(stdout string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.printedMarkers = append(v.printedMarkers, findMarkers(stdout)...)
}

// runTurn runs a runTurn that must succeed.
func (v *tapeVerifier) runTurn() {
	v.t.Helper()
	out := v.runCommand(v.nextRunArgs()...)
	if len(findMarkers(out)) != 1 {
		v.t.Errorf("a turn printed %q", out)
	}
	v.recordOutput(out)
}

// runAndKillTurn kills a turn delay after its model request number step, and reports whether it was still running.
func (v *tapeVerifier) runAndKillTurn(step int, delay time.Duration) bool {
	for len(v.requestArrived) > 0 {
		<-v.requestArrived
	}
	cmd := v.newCommand(v.nextRunArgs()...)
	wait, exited := startProcess(v.t, cmd), make(chan struct{})
	var killer sync.WaitGroup
	killer.Go(func() {
		for range step {
			select {
			case <-v.requestArrived:
			case <-exited:
			}
		}
		time.Sleep(delay)
		_ = cmd.Process.Kill() // The process may have exited.
	})
	e := wait()
	close(exited)
	killer.Wait()
	if v.recordOutput(e.stdout); e.code > 0 {
		v.t.Errorf("a turn after a crash exited with %d: %s", e.code, e.stderr)
	}
	return e.code == -1
}

func TestKilledTurnsLoseNothing(t *testing.T) {
	runForEachStore(t, func(t *testing.T, v *tapeVerifier) {
		const killsPerSession = 20
		expireLeases := func() {}
		if v.database != nil {
			// The test expires a dead process's lease early, but can miss one whose insert is still in flight.
			v.settings["POSTGRES_LEASE_TIMEOUT"] = "10s"
			conn := v.database.Connect(t)
			expireLeases = func() {
				_, err := conn.Exec(t.Context(), `UPDATE team.leases SET expires = now()`)
				assertNoError(t, err)
			}
		}
		random, kills := rand.New(rand.NewPCG(7, 10)), 0
		v.runTurn()
		for kills < selectCount(2*killsPerSession, 1000) && !t.Failed() {
			startTime := time.Now()
			v.runTurn()
			step := time.Since(startTime) / (toolStepCount + 2)
			v.session = fmt.Sprint("session-", kills)
			for last := kills + killsPerSession; kills < last && !t.Failed(); expireLeases() {
				if v.runAndKillTurn(random.IntN(toolStepCount+2), time.Duration(random.Int64N(int64(step)))) {
					kills++
				}
			}
		}
		unfinishedCount := 0
		for _, answered := range verifyTurns(t, v.exportTapes()) {
			if !answered {
				unfinishedCount++
			}
		}
		if t.Logf("%d kills in %d turns; %d left a turn unfinished on the tape", kills, v.markerCount, unfinishedCount); unfinishedCount == 0 {
			t.Error("no kill interrupted a turn")
		}
	}, "filetape", "sqlite", "postgres")
}

func TestConcurrentProcessesSerializeTurns(t *testing.T) {
	runForEachStore(t, func(_ *testing.T, v *tapeVerifier) {
		var processes sync.WaitGroup
		for range 2 {
			processes.Go(func() {
				for range selectCount(5, 50) {
					v.runTurn()
				}
			})
		}
		processes.Wait()
	}, "filetape", "sqlite", "postgres")
}

// assertFailsWithCause checks for exit code 1, no stdout, and at most three lines of stderr that contain one of
// causes.
func assertFailsWithCause(t *testing.T, e processResult, causes ...string) {
	t.Helper()
	for _, cause := range causes {
		if e.code == 1 && e.stdout == "" && strings.Contains(e.stderr, cause) && strings.Count(e.stderr, "\n") <= 3 {
			return
		}
	}
	t.Errorf("got %+v, expected a failure with one of %q", e, causes)
}

// RLIMIT_FSIZE simulates a full disk: it causes the same partial write, and needs no privilege.
func TestFullDiskFailsOnlyItsTurn(t *testing.T) {
	runForEachStore(t, func(t *testing.T, v *tapeVerifier) {
		failures := 0
		for round := range selectCount(8, 100) {
			v.runTurn()
			var largest int64
			forEachFile(t, v.home, func(_ string, info fs.FileInfo) {
				if info.Mode().IsRegular() {
					largest = max(largest, info.Size())
				}
			})
			const block = 512
			v.ulimit = fmt.Sprint("-f ", largest/block+int64(round%4))
			e := startProcess(t, v.newCommand(v.nextRunArgs()...))()
			v.ulimit = ""
			if v.recordOutput(e.stdout); e.code != 0 {
				failures++
				assertFailsWithCause(t, e, "file too large", "disk")
			}
		}
		if t.Logf("%d turns hit the file size limit", failures); failures == 0 {
			t.Error("no turn hit the file size limit")
		}
	}, "filetape", "sqlite")
}

func TestReadOnlyHomeFailsOnlyLocalStores(t *testing.T) {
	runForEachStore(t, func(t *testing.T, v *tapeVerifier) {
		if os.Geteuid() == 0 { // Root bypasses file permissions.
			const nobody = 65534
			v.user = &syscall.Credential{Uid: nobody, Gid: nobody}
			forEachFile(t, filepath.Dir(v.home), func(path string, _ fs.FileInfo) { assertNoError(t, os.Chown(path, nobody, nobody)) })
		}
		v.runTurn()
		before := v.runCommand("tape", "export")
		restoreModes := func() {
			forEachFile(t, v.home, func(path string, info fs.FileInfo) { assertNoError(t, os.Chmod(path, info.Mode()|0o200)) })
		}
		defer restoreModes()
		forEachFile(t, v.home, func(path string, info fs.FileInfo) { assertNoError(t, os.Chmod(path, info.Mode()&^0o222)) })
		if v.database != nil {
			v.runTurn()
			return
		}
		assertFailsWithCause(t, startProcess(t, v.newCommand(v.nextRunArgs()...))(), "permission denied", "readonly database")
		restoreModes()
		if after := v.runCommand("tape", "export"); after != before {
			t.Errorf("the tapes were\n%s\nand are\n%s", before, after)
		}
	}, "filetape", "sqlite", "postgres")
}

func forEachFile(t *testing.T, root string, f func(path string, info fs.FileInfo)) {
	t.Helper()
	assertNoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			f(path, info)
		}
		return err
	}))
}
