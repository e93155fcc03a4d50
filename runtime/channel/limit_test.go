package channel

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := Limiter{Interval: time.Second, Burst: 3}, time.Now()
		assertWaitEndsAt := func(key string, expected time.Duration) {
			t.Helper()
			if err := l.Wait(t.Context(), key); err != nil || time.Since(start) != expected {
				t.Errorf("%s passed after %v, expected %v: %v", key, time.Since(start), expected, err)
			}
		}
		for _, expected := range []time.Duration{0, 0, 0, time.Second, 2 * time.Second} {
			assertWaitEndsAt("a", expected)
		}
		assertWaitEndsAt("b", 2*time.Second)
		l.PauseKey("b", 10*time.Second)
		l.PauseKey("b", time.Second)
		assertWaitEndsAt("b", 12*time.Second)
	})
}

func TestPauseDelaysWaitInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := Limiter{Interval: time.Second}, time.Now()
		l.Allow("a")
		time.AfterFunc(time.Second/2, func() { l.PauseKey("a", 10*time.Second) })
		if err := l.Wait(t.Context(), "a"); err != nil || time.Since(start) != 10500*time.Millisecond {
			t.Errorf("Wait returned %v after %v of fake time, expected 10.5s", err, time.Since(start))
		}
	})
}

func TestLimiterEvictsIdleKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Limiter{Interval: time.Second}
		for i := range 10_000 {
			l.Allow(fmt.Sprint(i))
			time.Sleep(100 * time.Millisecond)
		}
		if len(l.buckets) > 100 {
			t.Errorf("limiter has %d keys", len(l.buckets))
		}
	})
}
