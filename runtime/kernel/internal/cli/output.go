package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/bubgen/bubgen/runtime/bub"
)

// A UsageError is an error in the command line. Its exit status is 2.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// ReportExit prints err, unless it is nil, and returns the exit status for it.
func ReportExit(stderr io.Writer, program string, err error) int {
	if err == nil {
		return 0
	}
	printError(stderr, program, err)
	if _, ok := errors.AsType[UsageError](err); ok {
		return 2
	}
	return 1
}

func printError(stderr io.Writer, program string, err error) {
	message := strings.TrimSpace(err.Error())
	if bub.KindOf(err) == bub.ErrorConfig { // Each line is a separate error.
		message = strings.ReplaceAll(message, "\n", "\n"+program+": ")
	}
	fmt.Fprintf(stderr, "%s: %s\n", program, message)
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
