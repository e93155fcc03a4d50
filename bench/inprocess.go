package main

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// startKernel starts an agent in this process, with in-memory tapes. The caller must close it.
func (h *harness) startKernel(wire func(*kernel.Wiring) error) *kernel.Agent {
	environment := h.newIsolatedCommand()
	agent, err := kernel.Start(kernel.Distribution{
		Brand: bub.Brand{Name: "acme", Namespace: "acme"},
		Wire:  func(w *kernel.Wiring) error { return errors.Join(settings.Defaults(w.Config()), wire(w)) },
	}, kernel.Process{Environ: environment.env, Dir: environment.dir, Stdin: os.Stdin, Stdout: io.Discard, Stderr: os.Stderr, Now: time.Now})
	h.assertNoError(err)
	return agent
}
