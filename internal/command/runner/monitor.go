package runner

import (
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/sink/delivery"
)

// Monitor hears how a follower is doing, beyond the batches that it reports.
type Monitor interface {
	// Behind says that input has come, or that the source has no more for now.
	Behind(behind bool)
	// Retrying says that a failure which may pass is being tried again.
	Retrying()
	// Refused says that a snapshot deletes too much, and is passed over.
	Refused()
	// SinkLag says how many batches a sink has yet to receive.
	SinkLag(sink string, batches int64, failing bool)
}

type unmonitored struct{}

func (unmonitored) Behind(bool)                 {}
func (unmonitored) Retrying()                   {}
func (unmonitored) Refused()                    {}
func (unmonitored) SinkLag(string, int64, bool) {}

// lagPoll is how often the sinks' lag is measured while there may be any.
const lagPoll = 2 * time.Second

// measureSinks tells the job's Monitor how far the sinks lag, and returns when to do so again.
func (d *durable) measureSinks(ctx context.Context, r *run) (time.Time, error) {
	if r.job.Monitor == nil || d.dispatcher == nil || len(r.flow().Sinks) == 0 || d.sinksIdle {
		return time.Time{}, nil
	}
	if time.Now().Before(d.lagDue) {
		return d.lagDue, nil
	}
	d.lagDue = time.Now().Add(lagPoll)
	return d.lagDue, r.retrying(ctx, func() error {
		lags, err := delivery.Lags(ctx, r.session, r.tables.layout)
		d.sinksIdle = err == nil
		for _, lag := range lags {
			d.sinksIdle = d.sinksIdle && lag.Batches == 0
			r.monitor.SinkLag(lag.Sink, lag.Batches, lag.Batches > 0 && lag.Failure != "")
		}
		return err
	})
}
