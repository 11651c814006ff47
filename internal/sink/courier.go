package sink

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	firstPause   = 200 * time.Millisecond
	longestPause = 30 * time.Second
	lastAttempts = 3 // how many failures in a row Drain accepts from a sink
)

// Courier delivers in the background. Each sink goes at its own pace, and holds
// back neither the flow nor another sink.
type Courier struct {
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
func Start(ctx context.Context, log Log, destinations []Destination, report func(sink string, err error)) *Courier {
	ctx, cancel := context.WithCancel(ctx)
	c := &Courier{cancel: cancel, draining: make(chan struct{}), failures: make([]error, len(destinations)), report: report}
	for i, destination := range destinations {
		wake := make(chan struct{}, 1)
		c.wakes = append(c.wakes, wake)
		c.running.Go(func() {
			r := &route{log: log, Destination: destination}
			defer r.release()
			c.failures[i] = r.blame(c.serve(ctx, r, wake))
		})
	}
	return c
}

// Wake says that the log has a new batch. It never blocks.
func (c *Courier) Wake() {
	for _, wake := range c.wakes {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

// Drain delivers all that is pending, giving a failing sink a few more tries,
// and stops. The error names each sink that may still be behind.
func (c *Courier) Drain(ctx context.Context) error {
	defer c.cancel()
	defer context.AfterFunc(ctx, c.cancel)()
	c.drain.Do(func() { close(c.draining) })
	c.running.Wait()
	return errors.Join(c.failures...)
}

// Stop interrupts delivery and waits for open writers to close. What is pending
// stays in the log. After Drain it does nothing.
func (c *Courier) Stop() {
	c.cancel()
	c.running.Wait()
}

// serve keeps one sink up to date until Drain or the end of ctx.
func (c *Courier) serve(ctx context.Context, r *route, wake <-chan struct{}) error {
	var failing streak
	for !isClosed(c.draining) {
		advanced, err := r.catchUp(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced || err == nil {
			failing = streak{}
		}
		// A new batch is no reason to hurry a failing sink.
		woken, retry := wake, (<-chan time.Time)(nil)
		if err != nil {
			woken, retry = nil, time.After(c.failed(r.Name, &failing, err))
		}
		select {
		case <-woken:
		case <-retry:
		case <-c.draining:
		case <-ctx.Done():
		}
	}
	return c.finish(ctx, r, streak{message: failing.message})
}

func (c *Courier) finish(ctx context.Context, r *route, failing streak) error {
	for {
		advanced, err := r.catchUp(ctx)
		if advanced {
			failing = streak{}
		}
		if err == nil || ctx.Err() != nil || failing.count+1 == lastAttempts {
			return err
		}
		select {
		case <-time.After(c.failed(r.Name, &failing, err)):
		case <-ctx.Done():
			return err
		}
	}
}

// streak is a sink's failures since it last got a batch through.
type streak struct {
	count   int
	pause   time.Duration
	message string
}

// failed adds a failure to the streak, and returns how long to wait.
func (c *Courier) failed(sink string, failing *streak, err error) time.Duration {
	if c.report != nil && err.Error() != failing.message {
		c.reporting.Lock()
		defer c.reporting.Unlock()
		c.report(sink, err)
	}
	*failing = streak{failing.count + 1, min(max(2*failing.pause, firstPause), longestPause), err.Error()}
	return failing.pause
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
