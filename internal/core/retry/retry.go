// Package retry paces the attempts at an operation that may fail for a while.
//
// The first and the longest pause go in, and the pause before each further
// attempt comes out. The caller decides which errors are worth another attempt,
// and outside Run it also keeps the loop:
//
//	pauses := retry.Doubling(100*time.Millisecond, 15*time.Second)
//	for attempt() != nil && retry.Sleep(ctx, pauses.NextBackOff()) == nil {
//	}
package retry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// Transient reports whether err is a failure of a server or of the network, which a new connection may cure.
// A failure that another writer causes can be worth a retry too, but is not transient.
func Transient(err error) bool {
	if err == nil {
		return false
	}
	_, isNetwork := errors.AsType[*net.OpError](err)
	failure := diag.From(err)
	return isNetwork || failure.Retryable && failure.Kind != diag.Lock
}

// Backoff gives the next pause from NextBackOff, and starts over after Reset.
type Backoff = backoff.BackOff

// Doubling returns pauses that start at first and double until they reach longest.
func Doubling(first, longest time.Duration) Backoff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}

// runTries is when a run that does not follow gives up, which is after about half a minute.
const runTries = 9

// Run is the loop of a run. It repeats attempt while that asks for it, and tells of each pause before it begins.
// Attempt hears whether it has had as many tries as a run that does not follow allows.
func Run(ctx context.Context, tell func(string), attempt func(exhausted bool) (again bool, err error)) error {
	pauses := Doubling(100*time.Millisecond, 15*time.Second)
	for try := 1; ; try++ {
		again, err := attempt(try >= runTries)
		if !again {
			return err
		}
		pause := pauses.NextBackOff()
		tell(fmt.Sprintf("trying again in %s: %v", pause, err))
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Sleep waits for d. If ctx ends first, it returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
