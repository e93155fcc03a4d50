package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestCompareRotatesOrderAndExcludesWarmUp(t *testing.T) {
	var order string
	newFakeTrial := func(name string, costs ...float64) trial {
		return func() (s sample) {
			order += name
			s.seconds, costs = costs[0], costs[1:]
			return s
		}
	}
	h := &harness{ctx: t.Context()}
	got := h.compareTrials(3, newFakeTrial("a", 100, 1, 9, 2), newFakeTrial("b", 100, 5, 4, 6), nil)
	if expected := []sample{{seconds: 2}, {seconds: 5}, {}}; !slices.Equal(got, expected) || order != "abbaabab" {
		t.Errorf("got %v in the order %s", got, order)
	}
}

func TestRowsReportWhetherGoalIsMet(t *testing.T) {
	h := new(harness)
	h.reportRatio("a", measurement{0.003, seconds}, "peer", measurement{0.012, seconds}, 0.4)
	h.reportRatio("b <", measurement{2, seconds}, "peer", measurement{1, seconds}, 0.4)
	h.reportRatio("c", measurement{2, seconds}, "peer", measurement{0, seconds}, 0.4)
	h.reportRatio("d", measurement{2, seconds}, "peer", measurement{1, seconds}, noGoal)
	h.reportLimit("e", measurement{15 << 20, mebibytes}, 14<<20)
	for i, expected := range []string{
		"| a | 3 ms | peer: 12 ms | 0.25× | ≤ 0.4× | met |\n",
		"| b < | 2 s | peer: 1 s | 2× | ≤ 0.4× | **missed** |\n",
		"| c | 2 s | peer |  | ≤ 0.4× | not installed |\n",
		"| d | 2 s | peer: 1 s | 2× |  |  |\n",
		"| e | 15 MiB |  |  | ≤ 14 MiB | **missed** |\n",
	} {
		if got := h.rows[i].String(); got != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}

	var svg struct {
		Rects []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(renderChart(h.rows)), &svg); err != nil || len(svg.Rects) != 1+3 {
		t.Errorf("the chart has %d rectangles, not a background and three bars: %v", len(svg.Rects), err)
	}
}

func TestReplaceTablePreservesSurroundingText(t *testing.T) {
	got, err := replaceTable("a\n"+beginMarker+"old"+endMarker+"\nb", "new\n")
	if expected := "a\n" + beginMarker + "\n\nnew\n\n" + endMarker + "\nb"; got != expected || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := replaceTable("a\n"+endMarker, "new\n"); err == nil {
		t.Error("a page that lacks a marker was accepted")
	}
}

func TestFailedAssertionEndsSuite(t *testing.T) {
	cleaned := false
	err := new(harness).runSuite(func(h *harness) {
		h.Cleanup(func() { cleaned = true })
		h.assertContains("an error", "the reply")
		t.Error("the suite continued")
	})
	if err == nil || !strings.Contains(err.Error(), "the reply") || !cleaned {
		t.Errorf("got %v; cleaned up: %v", err, cleaned)
	}
}
