package sink

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFailingSinkBacksOffAndHoldsNoOtherBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog(1, 3)
		var attempts, reports, released atomic.Int32
		var mended atomic.Bool
		flaky := hooks{open: func(string) error {
			if attempts.Add(1); mended.Load() {
				return nil
			}
			return errInjected
		}}
		steady := hooks{release: func() { released.Add(1) }}
		dispatcher := Start(
			t.Context(),
			log,
			[]Destination{flaky.destination("flaky", 1), steady.destination("steady", 1)},
			func(string, error) { reports.Add(1) },
		)
		for range 60 {
			log.renameAll(3)
			dispatcher.Wake()
			time.Sleep(time.Second)
		}
		// Pauses of 0.2 s, doubling, put the ninth attempt at 51 s.
		if attempts.Load() != 9 || reports.Load() != 1 || log.place("steady").passed != 61 ||
			log.place("flaky").failure == "" {
			t.Errorf(
				"%d attempts, %d reports, steady %+v, flaky %+v",
				attempts.Load(),
				reports.Load(),
				log.place("steady"),
				log.place("flaky"),
			)
		}

		mended.Store(true)
		time.Sleep(longestPause)
		if got := log.place("flaky"); got.passed != 61 || got.failure != "" {
			t.Errorf("the mended sink is at %+v", got)
		}
		must(t, dispatcher.Drain(t.Context()))
		if released.Load() != 1 {
			t.Errorf("released %d times", released.Load())
		}
	})
}

func TestDrainTriesAgainThenNamesEachFailingSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog(0, 0)
		broken := hooks{close: func(context.Context, error) error { return errInjected }}
		calls := 0
		stuttering := hooks{open: func(string) error {
			calls++
			if calls%drainAttempts != 0 {
				return errInjected
			}
			return nil
		}}
		dispatcher := Start(
			t.Context(),
			log,
			[]Destination{broken.destination("a", 1), stuttering.destination("b", 1), broken.destination("c", 2)},
			nil,
		)
		synctest.Wait()
		for range 4 {
			log.renameAll(3) // with no Wake
		}
		err := dispatcher.Drain(t.Context())
		if !errors.Is(err, errInjected) || !strings.Contains(err.Error(), `sink "a"`) ||
			!strings.Contains(err.Error(), `sink "c"`) {
			t.Errorf("got %v", err)
		}
		if log.place("b").passed != 4 {
			t.Errorf("b is at %+v after: %v", log.place("b"), err)
		}
	})
}

func TestInterruptionClosesTheWriterAndKeepsTheBatch(t *testing.T) {
	for name, interrupt := range map[string]func(*Dispatcher){
		"stop": (*Dispatcher).Stop,
		"drain runs out of time": func(c *Dispatcher) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if err := c.Drain(ctx); !errors.Is(err, context.Canceled) {
				t.Errorf("Drain returned %v", err)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			log := newLog(1, 100)
			var closedWith error
			dispatcher := Start(t.Context(), log, []Destination{hooks{
				process: func(int64, Change) error { time.Sleep(time.Second); return nil },
				close:   func(_ context.Context, err error) error { closedWith = err; return nil },
			}.destination("slow", 1)}, nil)
			synctest.Wait()
			interrupt(dispatcher)
			if got := log.place(
				"slow",
			); !errors.Is(closedWith, context.Canceled) || got.passed != 0 ||
				got.failure != "" {
				t.Errorf("%s: closed with %v, and the log has %+v", name, closedWith, got)
			}
		})
	}
}
