// Package retry paces the attempts at an operation that may fail for a while.
//
// The first and the longest pause go in, and the pause before each further
// attempt comes out. The caller keeps the loop, because it decides which errors
// are worth another attempt:
//
//	pauses := retry.Doubling(100*time.Millisecond, 15*time.Second)
//	for attempt() != nil && retry.Sleep(ctx, pauses.NextBackOff()) == nil {
//	}
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Backoff gives the next pause from NextBackOff, and starts over after Reset.
type Backoff = backoff.BackOff

// Doubling returns pauses that start at first and double until they reach longest.
func Doubling(first, longest time.Duration) Backoff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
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
