package agent

import (
	"context"

	"github.com/bubgen/bubgen/runtime/bub"
)

// DiagnoseSetup reports whether each configured model has a provider, a base URL and a key. It sends no request.
func (p *Plugin) DiagnoseSetup(ctx context.Context) (findings []bub.Finding) {
	for _, model := range p.models.listCandidates("") {
		finding := bub.Finding{Subject: "model", Detail: model + " is configured; no request was sent"}
		if _, err := p.models.getClient(ctx, model); err != nil {
			finding.Severity, finding.Detail = bub.SeverityError, model+": "+err.Error()
		}
		findings = append(findings, finding)
	}
	return findings
}
