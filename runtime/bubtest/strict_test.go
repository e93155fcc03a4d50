package bubtest_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bubgen/bubgen/runtime/bub"
	"github.com/bubgen/bubgen/runtime/bubtest"
	"github.com/bubgen/bubgen/runtime/kernel"
	"github.com/bubgen/bubgen/runtime/settings"
)

// A failureRecorder records a test's errors instead of failing it.
type failureRecorder struct {
	testing.TB
	failures []string
}

func (r *failureRecorder) Error(args ...any)                 { r.failures = append(r.failures, fmt.Sprint(args...)) }
func (r *failureRecorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }

func TestIneffectiveOptionsFailTheTest(t *testing.T) {
	d := kernel.Distribution{Wire: func(w *kernel.Wiring) error {
		w.Configure(settings.Field{Key: "guard.deny", Value: new(string)}, settings.Field{Key: "guard.url", Var: "url", Value: new(string)})
		return nil
	}}
	newModel := func() *bubtest.Model { return bubtest.NewModel(bubtest.Say("a"), bubtest.Say("b")) }
	for _, c := range []struct {
		option   bubtest.Option
		expected []string
	}{
		{bubtest.Setting("guard.deny", "x"), nil},
		{bubtest.Setting("gaurd.denny", "x"), []string{`unknown setting "gaurd.denny"; did you mean "guard.deny"?`}},
		{bubtest.Setting("colour", "x"), []string{`unknown setting "colour"; set any other variable with bubtest.Env`}},
		{bubtest.Setting("guard.url", "x"), []string{"the setting guard.url has the custom variable ACME_URL; set that with bubtest.Env"}},
		{bubtest.WithModel(newModel()), []string{"the scripted model ran only 1 of its 2 steps; remove the others, or call AllowUnusedSteps"}},
		{bubtest.WithModel(newModel().AllowUnusedSteps()), nil},
	} {
		recorder := new(failureRecorder)
		t.Run("", func(t *testing.T) {
			recorder.TB = t
			bubtest.Start(recorder, d, c.option).Turn(bubtest.Message("hi"))
		})
		if !slices.Equal(recorder.failures, c.expected) {
			t.Errorf("got %q, expected %q", recorder.failures, c.expected)
		}
	}
}

func TestStepReportsUsage(t *testing.T) {
	expected := bub.Usage{InputTokens: 900, CachedTokens: 800, OutputTokens: 7}
	turn := bubtest.NewHost(t, bubtest.WithModel(bubtest.NewModel(bubtest.Say("ok").WithUsage(expected)))).Turn(bubtest.Message("hi"))
	i := slices.IndexFunc(turn.Events, func(e bub.Event) bool { return e.Kind == bub.EventUsage })
	if i < 0 || *turn.Events[i].Usage != expected || turn.Output != "ok" {
		t.Errorf("the turn is %+v", turn)
	}
}
