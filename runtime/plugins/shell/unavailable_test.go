package shell

import (
	"errors"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/internal/sandbox"
)

func TestEveryCommandNeedsApprovalWithoutSandbox(t *testing.T) {
	for mode, expected := range map[string]string{workspaceMode: "no sandbox is available: no backend", offMode: ""} {
		p := New(Config{Sandbox: mode}, bubtest.NewHost(t))
		p.confiner.detectBackend = func() (sandbox.Backend, error) { return sandbox.Backend{}, errors.New("no backend") }
		if review, err := p.ReviewBash(BashArgs{Cmd: "true"}); review.Reason != expected || err != nil {
			t.Errorf("%s: got %q, %v", mode, review.Reason, err)
		}
		if finding := p.DiagnoseSetup()[1]; finding.Severity != bub.SeverityWarning || !strings.Contains(finding.Fix, "shell.sandbox") {
			t.Errorf("%s: got %+v", mode, finding)
		}
	}
}

func TestDoctorReportsWhatLandlockAloneAllows(t *testing.T) {
	var warnings string
	for _, finding := range describeBackend(sandbox.Backend{LandlockABI: 3, NamespaceErr: errors.New("denied")}, Config{}) {
		if finding.Severity == bub.SeverityWarning && finding.Fix != "" {
			warnings += finding.Detail
		}
	}
	for _, expected := range []string{"can read .env", "Unix sockets", "can signal"} {
		if !strings.Contains(warnings, expected) {
			t.Errorf("got %q, expected %q in it", warnings, expected)
		}
	}
}

func TestInvalidSandboxSettingsAreRejected(t *testing.T) {
	for _, cfg := range []Config{{Sandbox: "readonly"}, {Sandbox: offMode}, {Sandbox: workspaceMode, PassEnv: []string{"["}}} {
		if cfg.Validate() == nil {
			t.Errorf("%+v is accepted", cfg)
		}
	}
}
