package sink

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/core/retry"
)

const (
	firstPause    = 200 * time.Millisecond
	longestPause  = 30 * time.Second
	drainAttempts = 3 // how many failures in a row Drain accepts from a sink
)

// Dispatcher delivers to several sinks in the background. A slow or failing sink
// delays neither the flow nor another sink.
type Dispatcher struct {
	cancel   context.CancelFunc
	wakes    []chan struct{}
	draining chan struct{}
	drain    sync.Once
	running  sync.WaitGroup
	failures []error // by sink, once it has stopped

	reporting sync.Mutex
	report    func(sink string, err error)
}

// Start begins with whatever an earlier run left undelivered. Each failure that
// will be retried goes to report, which may be nil, unless it repeats the sink's
// last one; calls of report never overlap. The caller must call Drain or Stop.
func Start(ctx context.Context, log Log, destinations []Destination, report func(sink string, err error)) *Dispatcher {
	ctx, cancel := context.WithCancel(ctx)
	d := &Dispatcher{cancel: cancel, draining: make(chan struct{}), failures: make([]error, len(destinations)), report: report}
	for i, destination := range destinations {
		wake := make(chan struct{}, 1)
		d.wakes = append(d.wakes, wake)
		d.running.Go(func() {
			s := &sender{log: log, Destination: destination}
			defer s.release()
			d.failures[i] = s.withName(d.run(ctx, s, wake))
		})
	}
	return d
}

// Wake says that the log has a new batch. It never blocks.
func (d *Dispatcher) Wake() {
	for _, wake := range d.wakes {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

// Drain delivers all that is pending, giving a failing sink a few more tries,
// and stops. The error names each sink that may still be behind.
func (d *Dispatcher) Drain(ctx context.Context) error {
	defer d.cancel()
	defer context.AfterFunc(ctx, d.cancel)()
	d.drain.Do(func() { close(d.draining) })
	d.running.Wait()
	return errors.Join(d.failures...)
}

// Stop interrupts delivery and waits for open writers to close. What is pending
// stays in the log. After Drain it does nothing.
func (d *Dispatcher) Stop() {
	d.cancel()
	d.running.Wait()
}

// run keeps one sink up to date until Drain is called or ctx ends.
func (d *Dispatcher) run(ctx context.Context, s *sender, wake <-chan struct{}) error {
	failures := failureStreak{pauses: retry.Doubling(firstPause, longestPause)}
	for !isClosed(d.draining) {
		advanced, err := s.catchUp(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced || err == nil {
			failures.reset()
		}
		// A failing sink waits out its pause even if a new batch arrives.
		woken, again := wake, (<-chan time.Time)(nil)
		if err != nil {
			woken, again = nil, time.After(d.recordFailure(s.Name, &failures, err))
		}
		select {
		case <-woken:
		case <-again:
		case <-d.draining:
		case <-ctx.Done():
		}
	}
	failures.count = 0
	failures.pauses.Reset()
	return d.drainSink(ctx, s, &failures)
}

// drainSink delivers what is left, and gives up after drainAttempts failures in a row.
func (d *Dispatcher) drainSink(ctx context.Context, s *sender, failures *failureStreak) error {
	for {
		advanced, err := s.catchUp(ctx)
		if advanced {
			failures.reset()
		}
		if err == nil || ctx.Err() != nil || failures.count+1 == drainAttempts || retry.Sleep(ctx, d.recordFailure(s.Name, failures, err)) != nil {
			return err
		}
	}
}

// failureStreak is a sink's failures since it last took a batch.
type failureStreak struct {
	count   int
	pauses  retry.Backoff
	message string // of the last failure
}

func (f *failureStreak) reset() {
	f.count, f.message = 0, ""
	f.pauses.Reset()
}

// recordFailure reports err unless it repeats the last failure, and returns how long to wait.
func (d *Dispatcher) recordFailure(sink string, failures *failureStreak, err error) time.Duration {
	if d.report != nil && err.Error() != failures.message {
		d.reporting.Lock()
		defer d.reporting.Unlock()
		d.report(sink, err)
	}
	failures.count, failures.message = failures.count+1, err.Error()
	return failures.pauses.NextBackOff()
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
