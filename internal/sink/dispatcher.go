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
	report    Report
}

// Report hears of each failure that will be retried, unless it repeats the sink's last one. Calls never overlap.
type Report func(sink string, err error)

// Start begins with whatever an earlier run left undelivered. Report may be nil. The caller must call Drain or Stop.
func Start(ctx context.Context, log Log, destinations []Destination, report Report) *Dispatcher {
	ctx, cancel := context.WithCancel(ctx)
	d := &Dispatcher{cancel: cancel, draining: make(chan struct{}), report: report}
	d.failures = make([]error, len(destinations))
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

// run keeps one sink up to date until ctx ends. Once Drain is called, it delivers what is left,
// and gives up after drainAttempts failures in a row.
func (d *Dispatcher) run(ctx context.Context, s *sender, wake <-chan struct{}) error {
	pauses, drain := retry.Doubling(firstPause, longestPause), d.draining
	attempts, lastFailure := 0, ""
	for {
		select {
		case <-drain:
			drain, attempts = nil, 0
			pauses.Reset()
		default:
		}
		advanced, err := s.catchUp(ctx)
		if advanced || err == nil {
			attempts, lastFailure = 0, ""
			pauses.Reset()
		}
		attempts++
		if drain == nil && (err == nil || attempts == drainAttempts) {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		woken, again := wake, (<-chan time.Time)(nil)
		if err != nil { // a failing sink waits out its pause even if a new batch arrives
			if d.report != nil && err.Error() != lastFailure {
				d.reporting.Lock()
				d.report(s.Name, err)
				d.reporting.Unlock()
			}
			woken, again, lastFailure = nil, time.After(pauses.NextBackOff()), err.Error()
		}
		select {
		case <-woken:
		case <-again:
		case <-drain:
		case <-ctx.Done():
		}
	}
}
