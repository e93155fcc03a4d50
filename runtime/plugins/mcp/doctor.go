package mcp

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/bubgen/bubgen/runtime/bub"
)

// DiagnoseSetup connects to each enabled server.
func (p *Plugin) DiagnoseSetup(ctx context.Context) (findings []bub.Finding, err error) {
	definitions, err := p.getDefinitions()
	if err != nil {
		findings = append(findings, bub.Finding{Subject: "mcp", Severity: bub.SeverityError, Detail: err.Error(), Fix: "correct " + p.getConfigPath()})
	}
	if _, err := p.loadWorkspaceServers(); err != nil {
		findings = append(findings, bub.Finding{Subject: "mcp", Severity: bub.SeverityWarning, Detail: err.Error()})
	}
	clients := p.newClients(definitions, slog.New(slog.DiscardHandler))
	defer closeAll(clients)
	if err := connectAll(ctx, clients); err != nil {
		return nil, err
	}
	for _, c := range clients {
		status := c.getStatus()
		finding := bub.Finding{Subject: "mcp " + c.name, Detail: fmt.Sprintf("connected; tools: %d", len(status.tools))}
		if status.err != nil {
			finding.Severity, finding.Detail = bub.SeverityError, status.err.Error()
			finding.Fix = fmt.Sprintf(`correct the server's definition, or give it "disabled": true in %s`, p.getConfigPath())
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

// connectAll returns when the first connection attempt of each of clients has ended, or ctx is done.
func connectAll(ctx context.Context, clients []*client) error {
	for _, c := range clients {
		c.startConnecting()
	}
	for _, c := range clients {
		select {
		case <-c.firstAttemptDone:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
