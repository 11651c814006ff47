package streaming

import (
	"context"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

var takesLock = regexp.MustCompile(`GET_LOCK|pg_try_advisory_lock`)

// shortSessions gives any server TiDB's limit on a session, and counts how often the flow's lock is taken.
func shortSessions(longest time.Duration, locks *atomic.Int64) engine.Options {
	return engine.Options{LongestSession: longest, Wait: engine.DefaultWait,
		AfterStatement: func(sql string, _ time.Duration) error {
			if takesLock.MatchString(sql) {
				locks.Add(1)
			}
			return nil
		}}
}

func TestASessionIsRenewedAfterSoManyRows(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks)
		var locks atomic.Int64
		_, err := p.Run(shortSessions(time.Hour, &locks),
			runner.Job{TransactionRows: 20, Files: []string{p.Batch(), p.Batch(), p.Batch(), p.Batch(), p.Batch()}})
		rig.Must(t, err)
		if locks.Load() != 3 {
			t.Errorf("five batches of 10 rows took %d sessions of 20", locks.Load())
		}
		p.Check()
	}, rig.Servers...)
}

func TestAnIdleSessionIsRenewed(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"source: {files: feed/*.csv}\n"+people.Aggregate+people.Sinks)
		p.Batch()
		var locks, batches atomic.Int64
		config, ended := p.Config(shortSessions(50*time.Millisecond, &locks)), make(chan error, 1)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			ended <- runner.Run(ctx, config, runner.Job{
				Follow: true, BatchInterval: 20 * time.Millisecond, Report: func(runner.Summary) { batches.Add(1) },
			})
		}()
		rig.Until(t, "the first batch is in", func() bool { return batches.Load() == 1 })
		before := locks.Load()
		rig.Until(t, "the lock is taken anew while nothing comes", func() bool { return locks.Load() > before+2 })
		p.Batch()
		rig.Until(t, "the second batch is in", func() bool { return batches.Load() == 2 })
		stop()
		rig.Must(t, <-ended)
		p.Do("run") // the sinks may have been stopped between two sessions
		p.Check()
	}, rig.Servers...)
}
