package delivery

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sink/changelog"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Lag is what a sink has yet to receive.
type Lag struct {
	store.SinkOffset
	Batches, Rows int64
}

// Lags measures each sink that is registered.
func Lags(ctx context.Context, s *session.Session, l *schema.Layout) ([]Lag, error) {
	offsets, err := Offsets(ctx, s)
	if err != nil {
		return nil, err
	}
	lags := make([]Lag, len(offsets))
	for i, offset := range offsets {
		lags[i].SinkOffset = offset
		lags[i].Batches, lags[i].Rows, err = s.Store().Lag(ctx, l.Output(offset.Aggregate).Log, offset)
		if err != nil {
			return nil, err
		}
	}
	return lags, nil
}

// FinishErasure clears the change log and the engine's files of what a forget has erased.
// While sinks have yet to receive the removals, it only names them.
func FinishErasure(ctx context.Context, s *session.Session, l *schema.Layout) (behind []string, err error) {
	batch, err := s.UnfinishedErasure(ctx)
	if batch == 0 {
		return nil, err
	}
	lags, err := Lags(ctx, s, l)
	for _, lag := range lags {
		if lag.Batches > 0 && lag.DoneThrough < batch {
			behind = append(behind, lag.Sink)
		}
	}
	if err != nil || len(behind) > 0 {
		return behind, err
	}
	if len(lags) > 0 {
		if err := changelog.Trim(ctx, s.Conn, l); err != nil {
			return nil, err
		}
	}
	if err := s.Purge(ctx, l); err != nil {
		return nil, err
	}
	return nil, s.Transact(ctx, []ir.Step{ir.Ledger.Step(s.Meta.EndErasure(), "note that the erasure is finished")})
}
