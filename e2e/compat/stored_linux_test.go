package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bubgen/bubgen/internal/testkit/agenttest"
	"github.com/bubgen/bubgen/internal/testkit/modeltest"
	"github.com/bubgen/bubgen/internal/testkit/pgtest"
)

const fixtureDir = "testdata/v0.1.0"

func buildAgent(t *testing.T, store string) *agent {
	if store == "postgres" {
		return newAgent(t, agenttest.Build(t, "team"), "TEAM")
	}
	manifest := fmt.Sprintf("name = 'acme'\nplugins = ['agent', 'openai', '%s', 'webhook', 'schedule']\n", store)
	return newAgent(t, agenttest.BuildManifest(t, manifest), "ACME")
}

// restoreAgent returns today's agent for store, with a copy of that store's fixture.
func restoreAgent(t *testing.T, store string) *agent {
	a := buildAgent(t, store)
	assertNoError(t, os.CopyFS(a.home, os.DirFS(filepath.Join(fixtureDir, store, "home"))))
	if store == "postgres" {
		server := pgtest.Start(t)
		_, err := server.Connect(t).Exec(t.Context(), readFixture(t, store, "dump.sql"))
		assertNoError(t, err)
		a.setEnv("POSTGRES_URL", server.URL())
	}
	return a
}

func readFixture(t *testing.T, store, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(fixtureDir, store, name))
	assertNoError(t, err)
	return string(data)
}

// An exportLine is a tape's name or one entry. It omits the ID, which the store assigns.
type exportLine struct {
	Tape, Kind, Date string
	Payload, Meta    map[string]any
}

func parseExport(t *testing.T, export string) (lines []exportLine) {
	t.Helper()
	for text := range strings.Lines(export) {
		var line exportLine
		assertNoError(t, json.Unmarshal([]byte(text), &line))
		if line.Tape != "" || line.Kind != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// assertTapesMatchExport checks that a has exactly the tapes and entries in the frozen export of store.
func assertTapesMatchExport(t *testing.T, a *agent, store string) {
	t.Helper()
	got, expected := a.runCommand("tape", "export"), readFixture(t, store, "export.jsonl")
	if !reflect.DeepEqual(parseExport(t, got), parseExport(t, expected)) {
		t.Errorf("got the export:\n%s\nexpected:\n%s", got, expected)
	}
}

func TestReleasedExportImports(t *testing.T) {
	a := buildAgent(t, "filetape")
	path, err := filepath.Abs(filepath.Join(fixtureDir, "sqlite", "export.jsonl"))
	assertNoError(t, err)
	if output, err := a.newCommand("tape", "import", path).CombinedOutput(); err != nil {
		t.Fatalf("tape import: %v\n%s", err, output)
	}
	assertTapesMatchExport(t, a, "sqlite")
}

func TestReleasedDataOpens(t *testing.T) {
	for _, store := range []string{"filetape", "sqlite", "postgres"} {
		t.Run(store, func(t *testing.T) {
			a := restoreAgent(t, store)
			assertTapesMatchExport(t, a, store)
			assertContains(t, a.runCommand("config", "schedule.timezone"), "Europe/Paris")

			requests := make(chan modeltest.Request, 16)
			model := modeltest.Start(t)
			model.SetReplyFunc(func(r modeltest.Request) modeltest.Reply {
				requests <- r
				return modeltest.TextReply("new outcome")
			})
			a.setEnv("API_BASE", model.BaseURL("vllm"))
			a.setEnv("API_KEY", "key-of-the-test")
			webhook := a.startGateway()

			// The waiting message runs although nothing was posted, with the model in config.yml.
			select {
			case r := <-requests:
				assertContains(t, r.LastMessage().Text, "the waiting message")
				assertContains(t, r.Model, "stored-model")
			case <-time.After(time.Minute):
				t.Fatal("the waiting message did not run within 1m")
			}

			// A repeated ID returns the first outcome, for each stored status.
			assertContains(t, webhook.postMessage("busy", "waiting-1", "repeated", http.StatusOK), "new outcome")
			assertContains(t, webhook.postMessage("busy", "started-1", "repeated", http.StatusServiceUnavailable), "interrupted")
			assertContains(t, webhook.postMessage("room", "done-1", "repeated", http.StatusOK), "first outcome ✓")
			if len(requests) > 0 {
				t.Fatalf("a repeated ID caused a model request: %s", (<-requests).Body)
			}

			assertContains(t, webhook.postMessage("room", "", ",schedule.list", http.StatusOK), "Renew the certificate", "Sum up the year")

			// A new turn continues the stored context, which starts at the handoff.
			assertContains(t, webhook.postMessage("room", "", "continue", http.StatusOK), "new outcome")
			body := string(model.LastRequest().Body)
			assertContains(t, body, "It builds.", "list the jobs, 你好", "schedule_list", "first outcome ✓")
			if strings.Contains(body, "before the handoff") {
				t.Errorf("the request has a message from before the last anchor: %s", body)
			}
		})
	}
}
