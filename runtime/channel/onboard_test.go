package channel_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/channel"
	"github.com/bubgen/bubgen/runtime/hook/hooktest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

func TestOnboard(t *testing.T) {
	agent := bubtest.NewHost(t, bubtest.Wire(func(w *kernel.Wiring) error {
		w.Configure(settings.Field{Key: "pager.token", Value: new(bub.Secret)}, settings.Field{Key: "pager.allow_users", Value: new([]string)})
		hooktest.PrependEach(&w.Hooks().OnboardConfig, "pager", func(ctx context.Context, in bub.OnboardArgs) error {
			return channel.Onboard(ctx, in, "pager", "Pager token")
		})
		return nil
	}))
	if exit := agent.Pipe("\n", "onboard"); exit.Code != 0 || strings.Contains(exit.Stdout+exit.Stderr, "operators") {
		t.Errorf("with no token: %+v", exit)
	}
	agent.Pipe("sesame\n\n", "onboard")
	exit := agent.Pipe("\nada\n", "onboard")
	if saved, err := os.ReadFile(filepath.Join(agent.Home(), "config.yml")); !strings.Contains(string(saved), "sesame") || !strings.Contains(string(saved), "ada") {
		t.Errorf("got %q, %v after %+v", saved, err, exit)
	}
}
