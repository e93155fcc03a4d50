package eye

import (
	"os"
	"strings"
	"testing"
)

func TestLogContainsEachSegmentOnceInOrder(t *testing.T) {
	d := dailyLog{t.TempDir(), beijing}
	for _, add := range []struct {
		minutes int
		answer  string
	}{
		{15, "好的：\n1. **09:15:00 – 09:30:00** 写周报\n"},
		{0, "```\r\n- `09:00:00 - 09:15:00` Read the manual\r\n    * On locks\r\n```"},
		{15, "- `09:15:00 - 09:30:00` again"},
	} {
		if err := d.addEntries(newSegment(add.minutes, stateWaiting), parseEntries(add.answer)); err != nil {
			t.Fatal(err)
		}
	}
	got, _ := d.readDay("2026-03-01")
	if expected, _ := (dailyLog{dir: "testdata"}).readDay("2026-03-01"); got != expected || expected == "" {
		t.Errorf("got:\n%s\nwant:\n%s", got, expected)
	}
}

func TestUserEditsArePreserved(t *testing.T) {
	d := dailyLog{t.TempDir(), beijing}
	edited := "\ufeffMy notes\r\n\r\n<!-- eye_20260301_010000 -->\r\n- corrected"
	if err := os.WriteFile(d.getPath("2026-03-01"), []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, minutes := range []int{0, 15, 15 * 60} { // The last is after midnight in Beijing.
		if err := d.addEntries(newSegment(minutes, stateWaiting), "- new\n"); err != nil {
			t.Fatal(err)
		}
	}
	p := &Plugin{&watcher{dailyLog: d}}
	if got, _ := p.ReadLog(LogArgs{"2026-03-01"}); got != "My notes\n\n<!-- eye_20260301_010000 -->\n- corrected\n\n<!-- eye_20260301_011500 -->\n- new\n" {
		t.Errorf("got %q", got)
	}
	if got, _ := p.ReadLog(LogArgs{"2026-03-02"}); !strings.Contains(got, "- new") {
		t.Errorf("the next day holds %q", got)
	}
	if _, err := p.ReadLog(LogArgs{"../notes"}); err == nil {
		t.Error("a path was accepted as a date")
	}
}

func FuzzParseEntries(f *testing.F) {
	f.Add("- `9:00 - 9:05` <!-- eye_20260301_011500 --> ![x](http://x) \x1b[2J\r# x\n  - <img>")
	f.Fuzz(func(t *testing.T, answer string) {
		for line := range strings.Lines(parseEntries(answer)) {
			if strings.ContainsAny(line, "<\x1b\r") || strings.Contains(line, "![") || !strings.HasPrefix(strings.TrimSpace(line), "-") {
				t.Errorf("the log would get %q", line)
			}
		}
	})
}
