// Command meter runs a program, and writes its duration in seconds and its peak RSS in bytes
// to a file.
//
//	meter FILE PROGRAM [ARG]...
//
// On Linux a child inherits its parent's peak RSS, so the parent must be minimal.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	elapsed := time.Since(start)
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss * 1024
	if err := os.WriteFile(os.Args[1], fmt.Appendln(nil, elapsed.Seconds(), peak), 0o600); err != nil {
		log.Fatal(err)
	}
}
