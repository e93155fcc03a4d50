package scenario

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bubgen/bubgen/gen/diag"
	"github.com/bubgen/bubgen/gen/scenario/protocol"
)

// A Report formats results, which are grouped by brand.
type Report struct {
	Results []Result
	Printer diag.Printer
}

// CountFailures returns the number of results with a failed run.
func (r Report) CountFailures() int {
	return len(slices.DeleteFunc(slices.Clone(r.Results), Result.IsPassed))
}

// WriteText writes a line for each result, the details of each failure, and a summary.
func (r Report) WriteText(w io.Writer) {
	for _, result := range r.Results {
		status := "ok  "
		if !result.IsPassed() {
			status = "FAIL"
		}
		fmt.Fprintf(w, "%s %s/%s%s\n", status, result.Brand, result.Name, r.formatStatistics(result))
		for line := range strings.Lines(r.formatFailure(result)) {
			fmt.Fprint(w, "    ", line)
		}
	}
	fmt.Fprintf(w, "%d passed, %d failed\n", len(r.Results)-r.CountFailures(), r.CountFailures())
}

func (r Report) formatStatistics(result Result) (text string) {
	usage := result.Usage
	if result.IsRecorded {
		text = ", recorded " + filepath.ToSlash(r.Printer.FormatPath(result.RecordingFile))
	} else if result.RunCount > 1 || usage.RequestCount > 0 {
		text = fmt.Sprintf(", %d/%d passed (%d%%)", result.PassCount, result.RunCount, 100*result.PassCount/result.RunCount)
	}
	if usage.RequestCount == 0 {
		return text
	}
	text += fmt.Sprintf(", %d input and %d output tokens", usage.InputTokens, usage.OutputTokens)
	if usage.UnpricedCount > 0 {
		return text + ", cost unknown"
	}
	return text + fmt.Sprintf(", $%.4f", usage.CostUSD)
}

func (r Report) formatFailure(result Result) string {
	var text strings.Builder
	if r.Printer.WriteText(&text, result.Failures); result.Conversation != "" {
		text.WriteString("conversation:\n")
	}
	for line := range strings.Lines(result.Conversation) {
		text.WriteString("    " + line)
	}
	return text.String()
}

// WriteGitHub writes each failure as a GitHub Actions annotation that names its brand.
func (r Report) WriteGitHub(w io.Writer) {
	for _, result := range r.Results {
		for _, failure := range result.Failures.Sorted() {
			annotation := *failure
			annotation.Message = result.Brand + ": " + failure.Message
			r.Printer.WriteGitHub(w, diag.List{&annotation})
		}
	}
}

// A JSONReport is the output of --format json.
type JSONReport struct {
	OK        bool         `json:"ok"`
	Scenarios []jsonResult `json:"scenarios"`
	// Diagnostics are those of the build.
	Diagnostics []diag.Record `json:"diagnostics"`
}

type jsonResult struct {
	Brand        string        `json:"brand"`
	Name         string        `json:"name"`
	File         string        `json:"file"`
	OK           bool          `json:"ok"`
	Runs         int           `json:"runs"`
	Passed       int           `json:"passed"`
	Seconds      float64       `json:"seconds"`
	Usage        *jsonUsage    `json:"usage,omitempty"`
	Failures     []diag.Record `json:"failures"`
	Conversation string        `json:"conversation,omitempty"`
}

type jsonUsage struct {
	protocol.Usage
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// ToJSON converts r and the diagnostics of the build to their JSON form.
func (r Report) ToJSON(diagnostics diag.List) JSONReport {
	report := JSONReport{OK: r.CountFailures() == 0 && !diagnostics.HasErrors(), Scenarios: []jsonResult{}, Diagnostics: r.Printer.ToRecords(diagnostics)}
	for _, result := range r.Results {
		converted := jsonResult{
			Brand: result.Brand, Name: result.Name, File: filepath.ToSlash(r.Printer.FormatPath(result.File)), OK: result.IsPassed(),
			Runs: result.RunCount, Passed: result.PassCount, Seconds: result.Duration.Seconds(),
			Failures: r.Printer.ToRecords(result.Failures), Conversation: result.Conversation,
		}
		if result.Usage.RequestCount > 0 {
			if converted.Usage = (&jsonUsage{Usage: result.Usage.Usage}); result.Usage.UnpricedCount == 0 {
				converted.Usage.CostUSD = &result.Usage.CostUSD
			}
		}
		report.Scenarios = append(report.Scenarios, converted)
	}
	return report
}
