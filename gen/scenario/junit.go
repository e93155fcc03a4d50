package scenario

import (
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
)

type junitReport struct {
	XMLName  xml.Name      `xml:"testsuites"`
	Tests    int           `xml:"tests,attr"`
	Failures int           `xml:"failures,attr"`
	Suites   []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	ClassName string        `xml:"classname,attr"`
	Name      string        `xml:"name,attr"`
	File      string        `xml:"file,attr"`
	Seconds   string        `xml:"time,attr"`
	Failure   *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the results as JUnit XML, with one test suite per brand.
func (r Report) WriteJUnit(w io.Writer) error {
	report := junitReport{Tests: len(r.Results), Failures: r.CountFailures()}
	var suite *junitSuite
	for _, result := range r.Results {
		if suite == nil || suite.Name != result.Brand {
			suite = &junitSuite{Name: result.Brand}
			report.Suites = append(report.Suites, suite)
		}
		testCase := junitCase{
			ClassName: result.Brand, Name: result.Name, File: filepath.ToSlash(r.Printer.FormatPath(result.File)),
			Seconds: fmt.Sprintf("%.3f", result.Duration.Seconds()),
		}
		if suite.Tests++; !result.IsPassed() {
			suite.Failures++
			testCase.Failure = &junitFailure{result.Failures.Sorted()[0].Message, r.formatFailure(result)}
		}
		suite.Cases = append(suite.Cases, testCase)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
