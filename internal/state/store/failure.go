package store

import (
	"context"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Failure is why the last run failed. Its JSON is part of what status --json prints.
type Failure struct {
	After   int64  `json:"-"` // the last batch at the time
	Time    string `json:"time"`
	Source  string `json:"source,omitempty"`  // the batch that failed, if one did
	Message string `json:"message,omitempty"` // empty if it could have quoted a forgotten key or a new secret
}

// Failure is nil if the last run succeeded.
func (s Store) Failure(ctx context.Context) (*Failure, error) {
	if has, err := s.Has(ctx, s.meta.Failure); !has {
		return nil, err
	}
	var f Failure
	found, err := s.conn.Find(ctx, s.meta.Failure.Rows(),
		engine.Int(schema.FailureAfter, &f.After), engine.Text(schema.FailureTime, &f.Time),
		engine.Text(schema.LedgerSource, &f.Source), engine.Text(schema.FailureMessage, &f.Message))
	if !found {
		return nil, err
	}
	if f.Message == program.Erased {
		f.Message = ""
	}
	return &f, err
}

// WithoutHint shortens the stored failure of a run or of a sink. In every format that is an error's whole text.
func WithoutHint(failure string) string {
	headline, _, _ := strings.Cut(failure, "\nhint: ")
	return headline
}

// SetFailure replaces the failure with one that happened now, after the given batch. The table must exist.
func (s Store) SetFailure(ctx context.Context, after int64, source, message string) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Failure, ir.True), ir.InsertInto(s.meta.Failure, nil,
		ir.Set(schema.FailureAfter, ir.Int(after)), ir.Set(schema.FailureTime, ir.Call(ir.OpNow, ir.Instant)),
		ir.Set(schema.LedgerSource, ir.StrOrNull(source)), ir.Set(schema.FailureMessage, ir.StrOrNull(message))))
}

// ClearFailure removes it. The table must exist.
func (s Store) ClearFailure(ctx context.Context) error {
	return s.conn.Exec(ctx, ir.DeleteWhere(s.meta.Failure, ir.True))
}
