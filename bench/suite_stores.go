package main

import (
	"errors"
	"fmt"

	"github.com/bubgen/bubgen/internal/testkit/pgtest"
)

// runStoresSuite checks that a turn's cost is independent of the tape's length.
func runStoresSuite(h *harness) {
	m := h.startModel(3)
	newStoreAgent := func(store string) command {
		return h.newAgentCommand(h.buildAgent(store, fmt.Sprintf("without = [\"filetape\"]\nplugins = [%q, \"webhook\"]", store)), m)
	}
	h.measureLongTapes("filetape", m, func() command { return h.newAgentCommand(h.buildWebhookAgent(), m) })
	h.measureLongTapes("sqlite", m, func() command { return newStoreAgent("sqlite") })

	err := h.runSuite(func(h *harness) {
		server := pgtest.Start(h)
		postgres := func() command {
			return newStoreAgent("postgres").withEnv("BUB_POSTGRES_URL="+server.URL(), "BUB_POSTGRES_SCHEMA="+generateName())
		}
		h.measureLongTapes("postgres", m, postgres)

		proxy := server.Proxy(h)
		w := h.startGateway(postgres().withEnv("BUB_POSTGRES_URL=" + proxy.URL()).withArgs("gateway"))
		trips := make([]int64, 21) // The median excludes connection setup and the gateway's polling.
		for i := range trips {
			before := proxy.RoundTrips()
			w.measureMessage(acceptJSON, "local", "hello", m.reply)
			trips[i] = proxy.RoundTrips() - before
		}
		h.reportLimit("`postgres`: round trips in a turn", measurement{computeMedian(trips, func(n int64) float64 { return float64(n) }), count}, 5)
	})
	if errors.As(err, new(skipError)) {
		h.reportRow(row{workload: "`postgres`", problem: "not installed"})
		return
	}
	h.assertNoError(err)
}

// measureLongTapes measures one store. agent must return an agent with an empty store.
func (h *harness) measureLongTapes(store string, m *modelServer, agent func() command) {
	// Memory is compared between two long tapes, since a short one ends before the first garbage collection.
	const session, long, tenfold = "cli:local", 100_000, 1_000_000
	onLong, onTenfold, onEmpty := agent(), agent(), agent()
	importLong, importTenfold := h.importHistory(onLong, session, long, shortExchange, true), h.importHistory(onTenfold, session, tenfold, shortExchange, true)
	h.importHistory(onEmpty, session, 0, shortExchange, true)

	labelPrefix := "`" + store + "`: "
	got := h.compareTrials(21, h.newCommandTrial(onLong.withArgs("run", "hello", "--session-id", session), m.reply),
		h.newCommandTrial(onEmpty.withArgs("run", "hello", "--session-id", session), m.reply))
	h.reportRatio(labelPrefix+"`run` after 100,000 entries", got[0].toDuration(), "empty tape", got[1].toDuration(), 1.2)
	h.reportRatio(labelPrefix+"`run` after 100,000 entries, peak memory", got[0].toMemory(), "empty tape", got[1].toMemory(), 1.2)

	reportStreamingCost := func(name string, tenfold, long sample) {
		h.reportRatio(labelPrefix+name+" of a million entries", tenfold.toDuration(), "100,000", long.toDuration(), linearGrowthGoal)
		h.reportRatio(labelPrefix+name+" of a million entries, peak memory", tenfold.toMemory(), "100,000", long.toMemory(), 1.2)
	}
	reportStreamingCost("import", importTenfold, importLong)
	for _, c := range []struct {
		name string
		args []string
	}{{"export", []string{"tape", "export"}}, {"search", []string{"run", ",tape.search 'two files'", "--session-id", session}}} {
		got = h.compareTrials(1, h.newCommandTrial(onTenfold.withArgs(c.args...), formatLastAnswer(tenfold)), h.newCommandTrial(onLong.withArgs(c.args...), formatLastAnswer(long)))
		reportStreamingCost(c.name, got[0], got[1])
	}
}
