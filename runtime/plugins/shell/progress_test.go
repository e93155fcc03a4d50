//go:build unix

package shell_test

import (
	"context"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/plugins/shell"
	"github.com/bubgen/bubgen/runtime/settings"
)

func TestRunningCommandReportsWholeMaskedLines(t *testing.T) {
	s := newSession(t, shell.Config{}, bubtest.Env("SERVICE_TOKEN", "abcdefgh12345678"))
	ctx, cancel := context.WithCancel(bub.WithOperatorCommand(t.Context(), true))
	defer cancel()
	var got string
	ctx = bub.WithProgressObserver(ctx, func(progress bub.ToolProgress) {
		got = progress.Output
		cancel()
	})
	_, _ = s.Bash(ctx, s.state, shell.BashArgs{Cmd: `printf 'key %s\npartial' "$SERVICE_TOKEN"; sleep 100`, TimeoutSeconds: 60})
	if expected := "key " + settings.Masked + "\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
