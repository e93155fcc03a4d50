package gateway

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
	"github.com/bubgen/bubgen/runtime/bubtest"
)

// getPeakMemory returns the peak resident memory of the gateway, in MiB.
func (r *replica) getPeakMemory() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.process.Pid))
	assertNoError(r.t, err)
	kibibytes, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	return kibibytes >> 10
}

func TestMemoryDoesNotGrowWithStoredMessages(t *testing.T) {
	t.Parallel()
	const callerCount = 32
	messageCount, content := selectCount(600, 100_000), "echo done "+makeRandomText(4000)
	r := newFileReplica(t, "the-only-replica", modeltest.Start(t))
	r.ulimit = "-d 262144"
	r.startGateway()
	var callers sync.WaitGroup
	for caller := range callerCount {
		callers.Go(func() {
			for i := caller; i < messageCount && !t.Failed(); i += callerCount {
				r.assertReplyDone(webhookRequest{ID: fmt.Sprint(i), Chat: fmt.Sprint(i % (10 * callerCount)), Content: content})
			}
		})
	}
	callers.Wait()
	servingMemory := r.getPeakMemory()
	r.sendSignal(syscall.SIGTERM)
	<-r.exited

	messageDir := backdateRecords(t, filepath.Join(r.home, "records"), messageCount)
	r.startGateway()
	for !isDirEmpty(t, messageDir) {
		select {
		case code := <-r.exited:
			t.Fatalf("the gateway exited with %d during the expiry", code)
		case <-time.After(100 * time.Millisecond):
		}
	}
	expiryMemory := r.getPeakMemory()
	t.Logf("%d messages: %d MiB while serving, %d MiB during the expiry", messageCount, servingMemory, expiryMemory)
	if max(servingMemory, expiryMemory) > 96 {
		t.Error("peak memory exceeds 96 MiB")
	}
}

// backdateRecords changes the write time of the journal's records under root to the year 2001, so that the expiry
// is due. It checks that messageCount records hold an outcome, and returns their directory.
func backdateRecords(t *testing.T, root string, messageCount int) (messageDir string) {
	const headerSize = 28
	timePrefix := regexp.MustCompile(`"at":"\d{4}`)
	forEachFile(t, root, func(path string, info fs.FileInfo) {
		if info.IsDir() || info.Size() == 0 {
			return
		}
		data, err := os.ReadFile(path)
		assertNoError(t, err)
		if bytes.Contains(data, []byte(`"progress":"done"`)) {
			messageDir, messageCount = filepath.Dir(path), messageCount-1
		}
		data = timePrefix.ReplaceAll(data, []byte(`"at":"2001`))
		for frame := data; len(frame) > 0; {
			end := headerSize + binary.BigEndian.Uint64(frame[12:]) + binary.BigEndian.Uint64(frame[20:])
			binary.BigEndian.PutUint32(frame[end:], crc32.ChecksumIEEE(frame[:end]))
			frame = frame[end+crc32.Size:]
		}
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		assertNoError(t, err)
		_, err = f.Write(data)
		assertNoError(t, errors.Join(err, f.Close()))
	})
	if messageCount != 0 {
		t.Fatalf("%d outcomes are missing", messageCount)
	}
	return messageDir
}

func isDirEmpty(t *testing.T, path string) bool {
	dir, err := os.Open(path)
	assertNoError(t, err)
	defer dir.Close()
	names, _ := dir.Readdirnames(1) // The error of an empty directory is io.EOF.
	return len(names) == 0
}

// overloadGateway sends requestCount concurrent requests to a new gateway, whose model answers none until each has
// reached it or was rejected. It checks that each gets its answer or status 429, and that both occur.
func overloadGateway(t *testing.T, ulimit string, requestCount int, content string) *replica {
	var decidedCount, rejectedCount atomic.Int64
	release := make(chan struct{})
	model := startStrictModel(t, func(modeltest.Request) modeltest.Reply {
		decidedCount.Add(1)
		return modeltest.Reply{Text: "done", Hold: release}
	})
	r := newFileReplica(t, "the-only-replica", model)
	r.ulimit = ulimit
	r.startGateway()
	var callers sync.WaitGroup
	for i := range requestCount {
		callers.Go(func() {
			reply, err := r.postMessage(t.Context(), webhookRequest{ID: "1", Chat: fmt.Sprint(i), Content: content})
			if reply == "done" {
				return
			}
			decidedCount.Add(1)
			if rejectedCount.Add(1); !strings.Contains(fmt.Sprint(err), "status 429") {
				t.Errorf("got %q, %v", reply, err)
			}
		})
	}
	bubtest.WaitUntil(t, "each request to run or fail", func() bool { return decidedCount.Load()+r.getMetric("bub_messages_waiting") >= int64(requestCount) })
	close(release)
	callers.Wait()
	if t.Logf("%d of %d requests were rejected", rejectedCount.Load(), requestCount); rejectedCount.Load() == 0 || rejectedCount.Load() == int64(requestCount) {
		t.Error("expected both accepted and rejected requests")
	}
	return r
}

func TestLargeRequestsStayWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	r := overloadGateway(t, "", selectCount(20, 150), strings.Repeat("word ", 800_000))
	if t.Logf("peak memory is %d MiB", r.getPeakMemory()); r.getPeakMemory() > 512 {
		t.Error("peak memory exceeds 512 MiB")
	}
}

func TestDescriptorLimitCausesOnlyStatus429(t *testing.T) {
	t.Parallel()
	overloadGateway(t, fmt.Sprint("-n ", selectCount(256, 1024)), selectCount(250, 1000), "hello")
}

func TestReadinessFailsWhileTheDatabaseIsStopped(t *testing.T) {
	t.Parallel()
	database := pgtest.Start(t)
	r := newReplica(t, agenttest.Build(t, "team"), "the-only-replica", database.URL(), modeltest.Start(t)).startGateway()
	isReady := func() bool { status, _ := r.getPath("/readyz"); return status == http.StatusOK }
	bubtest.WaitUntil(t, "readiness", isReady)
	if reply, err := r.postMessage(t.Context(), webhookRequest{Chat: "a", Content: ",schedule.add ping after_seconds=9000"}); !strings.Contains(reply, "warning: ") {
		t.Errorf("schedule.add returned %q, %v", reply, err)
	}
	if jobs := r.runCommand("schedule", "list"); !strings.Contains(jobs, "webhook:a") {
		t.Errorf("schedule list printed %q", jobs)
	}
	database.Stop()
	if isReady() {
		t.Error("/readyz succeeded without the database")
	}
	database.Restart()
	bubtest.WaitUntil(t, "readiness after the restart", isReady)
}
