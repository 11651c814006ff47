package runner

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// BatchError is a failure of one batch. Its text is that of its cause.
type BatchError struct {
	error
	Source string
}

func (e BatchError) Unwrap() error { return e.error }

const (
	maxFailureBytes = 4000
	rememberWithin  = time.Minute
)

// remember stores a run's failure for status. Of a flow without batches, that is all that is left.
func (r *run) remember(ctx context.Context, failure error) {
	s := r.session
	othersHaveIt := errors.Is(failure, engine.ErrBusy) || errors.Is(failure, engine.ErrFileLocked)
	if ctx.Err() != nil || othersHaveIt {
		return
	}
	ctx, stop := context.WithTimeout(ctx, rememberWithin)
	defer stop()
	// A first run has often failed for the very reason that this does, such as a right that it lacks.
	if err := r.storeFailure(ctx, failure); err != nil && s.State.HasBatches() {
		s.Notef("warning: status will not show this run's failure, since it could not be stored: %v", err)
	}
}

func (r *run) storeFailure(ctx context.Context, failure error) error {
	s := r.session
	load := s.Load
	if s.Conn == nil || retry.Transient(failure) {
		_ = s.Disconnect() // the connection may be broken
		load = s.Connect
	}
	// A run that was refused must not upgrade the flow.
	if err := load(ctx); err != nil || s.State.Meaning != nil && s.State.Format < schema.FormatVersion {
		return err
	}
	batch, ofBatch := errors.AsType[BatchError](failure)
	if s.State.Meaning == nil { // only a batch is worth a table, and none beside a target that is another's
		taken, err := s.Store().Has(ctx, s.Meta.WriterLock())
		if err != nil || taken || !ofBatch {
			return err
		}
	}
	if err := s.Ensure(ctx, s.Meta.Failure); err != nil {
		return err
	}
	message := failure.Error()
	// The input may still hold a forgotten key, and a message quotes the input.
	if s.State.Meaning != nil && s.State.Meaning.Forgets {
		message = ""
	}
	return s.Store().SetFailure(ctx, s.State.LastBatch, storable(batch.Source), storable(message))
}

func storable(text string) string {
	text = render.Printable(render.WithoutPasswords(text), "\n")
	return strings.ToValidUTF8(text[:min(len(text), maxFailureBytes)], "")
}

// succeeded clears the failure of an earlier run, once.
func (r *run) succeeded(ctx context.Context) {
	s := r.session
	if r.failureCleared || r.keepsFailure || len(r.refused) > 0 || s.Conn == nil {
		return
	}
	r.failureCleared = true
	if r.job.Healthy != nil {
		r.job.Healthy()
	}
	if err := r.clearFailure(ctx); err != nil && ctx.Err() == nil {
		r.failureCleared = !retry.Transient(err) && !errors.Is(err, engine.ErrFileLocked)
		s.Notef("warning: status may still show an earlier run's failure, since it could not be cleared: %v", err)
	}
}

func (r *run) clearFailure(ctx context.Context) error {
	s := r.session
	failure, err := s.Store().Failure(ctx)
	if failure == nil {
		return err
	}
	if err := s.Store().ClearFailure(ctx); err != nil {
		return err
	}
	// Before the first batch a column becomes secret without a migration, and the message may have quoted it.
	if failure.After == 0 && s.State.HasBatches() && s.State.Meaning.HasSecrets() {
		return s.Purge(ctx, schema.New(s.StoredFlow()))
	}
	return nil
}
