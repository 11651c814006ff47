package runner

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/scd2c/scd2c/internal/state/store"
)

// skipIfFinished reads what earlier calls with the job's RunID have done, and reports it if one has finished.
func (r *run) skipIfFinished(ctx context.Context) (skipped bool, err error) {
	if r.job.RunID == "" {
		return false, nil
	}
	text, err := r.session.Position(ctx, store.RunName(r.job.RunID))
	if err == nil {
		err = json.Unmarshal([]byte(cmp.Or(text, "{}")), &r.total)
	}
	if err != nil || !r.total.Finished {
		return false, err
	}
	if r.job.Report != nil {
		r.job.Report(Summary{
			Outcome: Skipped, WholeRun: true, Joined: r.session.Spec.IsJoined(),
			Batch: r.total.LastBatch, Counts: r.total.Counts,
		})
	}
	return true, nil
}

// storeTotal keeps the run's total under its id. A flow without batches has no table for it.
func (r *run) storeTotal(ctx context.Context) error {
	if r.job.RunID == "" || r.mode != durable || !r.session.State.HasBatches() {
		return nil
	}
	text, err := json.Marshal(r.total)
	if err != nil {
		return err
	}
	return r.retrying(ctx, func() error { return r.notePositions(ctx, string(text), store.RunName(r.job.RunID)) })
}
