package filetape_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bubgen/bubgen/runtime/tape"
)

// getBytesRead returns the number of bytes that this process has read.
func getBytesRead(t *testing.T) (n int) {
	if _, err := os.Stat("/proc/self/io"); err != nil {
		t.Skip("this kernel does not count what a process reads")
	}
	if _, err := fmt.Sscanf(readFile(t, "/proc/self/io"), "rchar: %d", &n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestBytesReadAreIndependentOfTapeLength(t *testing.T) {
	home := t.TempDir()
	first := newFixture(t, home)
	first.appendEntries(makeLongTape(100_000)...)
	first.readEntries(turnQuery)

	f := newFixture(t, home)
	before := getBytesRead(t)
	f.assertIDs(turnQuery, 1, 100_002)
	f.appendEntries(tape.Anchor("next", nil))
	f.assertIDs(turnQuery, 1, 100_003)
	if n := getBytesRead(t) - before; n > 20_000 {
		t.Errorf("two reads and an append read %d bytes", n)
	}

	before = getBytesRead(t)
	for range f.Read(t.Context(), "t", tape.Query{}) { //nolint:errcheck // The test abandons the iterator.
		break
	}
	if n := getBytesRead(t) - before; n > 100_000 {
		t.Errorf("the first entry came after %d bytes", n)
	}
}

func TestIdleTapesHoldNoDescriptors(t *testing.T) {
	f := newFixture(t, t.TempDir())
	countDescriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		f.assertNoError(err)
		return len(open)
	}
	f.appendEntries(tape.Anchor("a", nil))
	before := countDescriptors()
	for i := range 100 {
		f.assertNoError(f.Append(t.Context(), fmt.Sprint(i), tape.Anchor("a", nil), tape.Anchor("b", nil)))
		for range f.Read(t.Context(), fmt.Sprint(i), tape.Query{}) { //nolint:errcheck // The test abandons the iterator.
			break
		}
	}
	if n := countDescriptors() - before; n > 0 {
		t.Errorf("%d descriptors leaked", n)
	}
}

// isolateInSubprocess returns true in a subprocess that runs only the calling test. In the parent, it runs that
// subprocess and returns false.
func isolateInSubprocess(t *testing.T) bool {
	const marker = "FILETAPE_OWN_PROCESS"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1")
	if output, _ := cmd.CombinedOutput(); !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%s", output)
	}
	return false
}

// RLIMIT_FSIZE causes a partial write, as a full disk does.
func TestPartialWriteIsRolledBack(t *testing.T) {
	if !isolateInSubprocess(t) {
		return
	}
	f := newFixtureWithContent(t, readSample(t))
	size := uint64(len(readSample(t) + nextLine))
	f.assertNoError(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size + 10, Max: size + 10}))
	assertErrorContains(t, f.Append(t.Context(), "t", tape.Anchor("fits", nil), tape.Anchor("does not", nil)), "cannot save the tape: write "+f.path)
	f.appendEntries(tape.Anchor("next", nil))
	if got := readFile(t, f.path); got != readSample(t)+nextLine {
		t.Errorf("the file is now:\n%s", got)
	}
}

func TestReadOnlyHomeIsReadable(t *testing.T) {
	if !isolateInSubprocess(t) {
		return
	}
	if os.Geteuid() == 0 { // Root bypasses file permissions.
		if err := syscall.Setuid(65534); err != nil {
			t.Fatal(err)
		}
	}
	f := newFixture(t, t.TempDir())
	f.appendEntries(makeLongTape(200)...)
	f.assertNoError(os.Chmod(f.path, 0o400))
	f.assertNoError(os.Chmod(filepath.Dir(f.path), 0o500))
	defer func() { f.assertNoError(os.Chmod(filepath.Dir(f.path), 0o700)) }()

	assertErrorContains(t, f.Append(t.Context(), "t", tape.Anchor("next", nil)), "permission denied: the home directory must be writable by this user")
	f.assertIDs(turnQuery, 1, 202)
}
