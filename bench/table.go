package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// A measurement is a value with its unit.
type measurement struct {
	value float64
	unit  unit
}

type unit int

const (
	count unit = iota
	seconds
	mebibytes // The value is in bytes, as for megabytes.
	megabytes
	factor
)

func (f measurement) String() string {
	switch size := math.Abs(f.value); {
	case f.unit == count:
		return strconv.FormatFloat(f.value, 'f', -1, 64)
	case f.unit == factor:
		return formatNumber(f.value) + "×"
	case f.unit == mebibytes:
		return formatNumber(f.value/(1<<20)) + " MiB"
	case f.unit == megabytes:
		return formatNumber(f.value/1e6) + " MB"
	case size < 1e-6:
		return formatNumber(f.value*1e9) + " ns"
	case size < 1e-3:
		return formatNumber(f.value*1e6) + " µs"
	case size < 1:
		return formatNumber(f.value*1e3) + " ms"
	}
	return formatNumber(f.value) + " s"
}

// formatNumber formats v with three significant digits, or as an integer if it is 100 or more.
func formatNumber(v float64) string {
	if math.Abs(v) >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

// noGoal is the goal of an informational row.
const noGoal = -1

// A row compares our measurement with a peer's or a baseline's, or with a limit.
type row struct {
	workload    string
	ours, other measurement
	otherLabel  string  // The label of other. If it is empty, goal limits ours; otherwise, their ratio.
	goal        float64 // The maximum allowed, or noGoal.
	problem     string  // The reason that the goal cannot be evaluated.
}

// reportRatio reports ours relative to other, which is zero if the peer is not installed.
func (h *harness) reportRatio(workload string, ours measurement, otherLabel string, other measurement, goal float64) {
	r := row{workload: workload, ours: ours, otherLabel: otherLabel, other: other, goal: goal}
	if other.value == 0 {
		r.problem = "not installed"
	} else if other.value < 0 {
		r.problem = "too noisy"
	}
	h.reportRow(r)
}

// reportLimit reports ours against limit, which is in the same unit.
func (h *harness) reportLimit(workload string, ours measurement, limit float64) {
	h.reportRow(row{workload: workload, ours: ours, goal: limit})
}

// linearGrowthGoal is the goal for the cost of a tenfold input: 10×, plus 20% for noise.
const linearGrowthGoal = 12

func (h *harness) reportRow(r row) {
	h.rows = append(h.rows, r)
	fmt.Print(r)
}

// computeScore returns the value that the goal limits.
func (r row) computeScore() measurement {
	if r.otherLabel == "" {
		return r.ours
	}
	return measurement{r.ours.value / r.other.value, factor}
}

func (r row) meetsGoal() bool { return r.computeScore().value <= r.goal }

const tableHead = "| workload | bubgen | peer or baseline | ratio | goal | result |\n|---|--:|---|--:|--:|---|\n"

func (r row) String() string {
	var ours, other, ratio, goal, result string
	if r.problem == "" || r.otherLabel != "" {
		ours, other = r.ours.String(), r.otherLabel
		if r.goal != noGoal {
			goal = "≤ " + measurement{r.goal, r.computeScore().unit}.String()
		}
	}
	if r.problem == "" && r.otherLabel != "" {
		other, ratio = r.otherLabel+": "+r.other.String(), r.computeScore().String()
	}
	switch {
	case r.problem != "" || r.goal == noGoal:
		result = r.problem
	case r.meetsGoal():
		result = "met"
	default:
		result = "**missed**"
	}
	return "| " + strings.Join([]string{r.workload, ours, other, ratio, goal, result}, " | ") + " |\n"
}

// describeMachine returns the table's caption: the date, Go version, CPU and load.
func describeMachine() string {
	load, _ := os.ReadFile("/proc/loadavg") // The load is optional in the caption.
	lastMinute, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("Measured on %s with %s on %s/%s: %d cores of %s, at a load average of %s beforehand.",
		time.Now().Format(time.DateOnly), runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), readProcField("/proc/cpuinfo", "model name"), lastMinute)
}

// saveResults writes the chart and the page, if o names them.
func saveResults(o options, caption string, rows []row) error {
	if o.chart != "" {
		if err := atomicwriter.WriteFile(o.chart, []byte(renderChart(rows)), 0o644); err != nil {
			return err
		}
	}
	if o.page == "" {
		return nil
	}
	old, err := os.ReadFile(o.page)
	if err != nil {
		return err
	}
	var table strings.Builder
	table.WriteString(caption + "\n\n" + tableHead)
	for _, r := range rows {
		table.WriteString(r.String())
	}
	page, err := replaceTable(string(old), table.String())
	if err != nil {
		return fmt.Errorf("%s: %w", o.page, err)
	}
	return atomicwriter.WriteFile(o.page, []byte(page), 0o644)
}

const beginMarker, endMarker = "<!-- bench:begin -->", "<!-- bench:end -->"

// replaceTable replaces the text between page's markers with table.
func replaceTable(page, table string) (string, error) {
	before, rest, _ := strings.Cut(page, beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return "", errors.New("missing table markers; add " + beginMarker + " and " + endMarker + "")
	}
	return before + beginMarker + "\n\n" + table + "\n" + endMarker + after, nil
}
