package bub

// A Severity grades a [Finding].
type Severity int

// The severities. The doctor command fails if a finding has SeverityError.
const (
	SeverityOK Severity = iota
	SeverityWarning
	SeverityError
)

// A Finding is the result of one check of the doctor command.
type Finding struct {
	// Subject names what was checked, such as "sandbox" or "mcp docs".
	Subject  string
	Severity Severity
	// Detail describes what was found. Fix says how to correct it, unless Detail does.
	Detail, Fix string
}
