package cli

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/command/metrics"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/retry"
)

// keepFollowing starts one flow of a folder again after each failure, since no supervisor sees it stop.
// It returns the failure that still stands when ctx ends. Measured may be nil.
func (c *flowCall) keepFollowing(ctx context.Context, job runner.Job, measured *metrics.Flow) error {
	pauses := retry.Doubling(time.Second, time.Minute)
	var standing error
	job.Healthy = func() {
		standing = nil
		pauses.Reset()
		measured.Started()
	}
	for {
		err := c.runOnce(ctx, job, measured)
		if ctx.Err() != nil && standing != nil {
			return toldError{standing}
		} else if ctx.Err() != nil || err == nil {
			return err
		}
		if standing == nil || standing.Error() != err.Error() {
			c.fail(err)
			c.note("it is started again from time to time, with its spec as it is then")
		}
		standing = err
		c.ready()
		if retry.Sleep(ctx, pauses.NextBackOff()) != nil {
			return toldError{standing}
		}
		// A spec that is being edited, or that names another flow now, is left for later.
		if config, err := c.open(c.specPath); err == nil && config.Spec.Target == c.config.Spec.Target {
			c.config = config
		}
	}
}

// toldError is a failure that has been printed already.
type toldError struct{ error }

func (e toldError) Unwrap() error { return e.error }
