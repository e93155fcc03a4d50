package sandbox

import (
	"fmt"
	"strings"
)

// seatbeltPreamble denies writes, signals, Unix sockets, and the services that start a program outside the sandbox.
const seatbeltPreamble = `(version 1)
(allow default)
(deny file-write* signal appleevent-send lsopen job-creation)
(allow signal (target same-sandbox))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(deny network-outbound (remote unix-socket))
`

// FormatSeatbeltArguments returns the options of macOS's sandbox-exec that enforce p. Paths are passed as
// parameters, so none is parsed as part of the profile. In a profile, the last matching rule applies.
func (p Policy) FormatSeatbeltArguments() (args []string) {
	var profile strings.Builder
	profile.WriteString(seatbeltPreamble)
	if p.AllowsNetwork {
		profile.WriteString(`(allow network-outbound (literal "/private/var/run/mDNSResponder"))` + "\n")
	} else {
		profile.WriteString(`(deny network-outbound (remote ip))` + "\n" + `(allow network-outbound (remote ip "localhost:*"))` + "\n")
	}
	addStatement := func(format, path string) {
		name := fmt.Sprint("PATH_", len(args)/2)
		args = append(args, "-D", name+"="+path)
		fmt.Fprintf(&profile, format+"\n", `(param "`+name+`")`)
	}
	for _, rule := range p.Rules {
		addStatement(map[Access]string{
			Hidden:   "(deny file-read-data file-write* (subpath %[1]s)) (deny network-outbound (remote unix-socket (subpath %[1]s)))",
			ReadOnly: "(allow file-read-data (subpath %[1]s)) (deny file-write* (subpath %[1]s))",
			Shared:   "(allow file-read-data file-write* (subpath %[1]s))",
			Writable: "(allow file-read-data file-write* (subpath %[1]s)) (allow network-outbound (remote unix-socket (subpath %[1]s)))",
		}[rule.Access], rule.Path)
	}
	for _, path := range p.FixedPaths {
		addStatement("(deny file-write-unlink (literal %s))", path)
	}
	return append(args, "-p", profile.String())
}
