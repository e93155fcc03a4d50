// Package pgtest runs a real PostgreSQL server for a test.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// A Server is a PostgreSQL server that listens only on a Unix socket in a private directory.
type Server struct {
	t           testing.TB
	binDir, dir string
	password    string
	attr        *syscall.SysProcAttr

	process *os.Process
	exited  chan struct{}
}

// Start starts an empty server, which is stopped when the test ends. If PostgreSQL is not installed, it skips the
// test, or fails it if the variable CI is set.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, binDir: findBinDir(t), password: rand.Text()}
	// Not t.TempDir: a socket's path must be short, and the server's user must reach it.
	dir, err := os.MkdirTemp("", "pg")
	s.assertNoError(err)
	s.dir = dir
	t.Cleanup(func() {
		s.Stop()
		s.assertNoError(os.RemoveAll(dir))
	})
	passwordFile := filepath.Join(dir, "password")
	s.assertNoError(os.WriteFile(passwordFile, []byte(s.password), 0o600))
	s.attr, err = prepareServerUser(dir, passwordFile)
	s.assertNoError(err)
	initdb := s.newCommand("initdb", "--username=tester", "--auth=password", "--pwfile="+passwordFile, "--encoding=UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	s.Restart()
	return s
}

// findBinDir returns the directory of the server's programs, which Debian does not put on PATH.
func findBinDir(t testing.TB) string {
	t.Helper()
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	if os.Getenv("CI") != "" {
		t.Fatal("PostgreSQL is not installed")
	}
	t.Skip("PostgreSQL is not installed")
	return ""
}

// URL returns the connection URL of the server's database, with the superuser's password.
func (s *Server) URL() string { return s.buildURL("", url.Values{"host": {s.dir}, "port": {port}}) }

// port is used only in the socket's file name.
const port = "5432"

func (s *Server) buildURL(host string, options url.Values) string {
	options.Set("sslmode", "disable")
	u := url.URL{Scheme: "postgres", User: url.UserPassword("tester", s.password), Host: host, Path: "/postgres", RawQuery: options.Encode()}
	return u.String()
}

// Connect returns a connection that is closed when t ends.
func (s *Server) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Stop shuts the server down, and terminates its sessions. It is a no-op if the server is not running.
func (s *Server) Stop() { s.stopWithSignal(os.Interrupt) }

// Crash shuts the server down without a checkpoint, so that it runs crash recovery when it restarts.
func (s *Server) Crash() { s.stopWithSignal(syscall.SIGQUIT) }

func (s *Server) stopWithSignal(signal os.Signal) {
	if s.process == nil {
		return
	}
	if err := s.process.Signal(signal); err != nil {
		_ = s.process.Kill()
	}
	<-s.exited
	s.process = nil
}

// Restart stops the server if it is running, starts it at the same address, and waits until it accepts
// connections.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.assertNoError(err)
	defer log.Close()
	// Without fsync, data still survives anything but a crash of the machine.
	cmd := s.newCommand("postgres", "-k", s.dir, "-p", port, "-c", "listen_addresses=", "-c", "fsync=off", "-c", "shared_buffers=32MB")
	cmd.Stdout, cmd.Stderr = log, log
	s.assertNoError(cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	if err := s.waitUntilReady(); err != nil {
		output, _ := os.ReadFile(log.Name())
		s.t.Fatalf("PostgreSQL did not start: %v\n%s", err, output)
	}
}

func (s *Server) waitUntilReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-s.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *Server) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.binDir, program), append([]string{"-D", filepath.Join(s.dir, "data")}, args...)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.attr
	return cmd
}

func (s *Server) assertNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
