package inspect

import (
	"context"
	"strconv"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/undo"
)

// knownRows gives the rows that the target had after the batch, or at the time, that --known-at names.
func knownRows(ctx context.Context, s *session.Session, at string, key []value.Value) (ir.Relation, error) {
	past, err := undo.Read(ctx, s)
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(at, 10, 63)
	batch := int64(number)
	if err != nil {
		instant, err := value.Parse(at, ir.Instant)
		if err != nil {
			return nil, diag.Spec.Errorf("--known-at %q is neither a batch's number nor a time", at).
				WithHint("scd2c log lists both; write a time as 2025-03-04T12:00:00Z")
		}
		batch, err = s.Store().LastBy(ctx, instant.Text)
		if err != nil {
			return nil, err
		}
	}
	known, err := past.KnownAt(ctx, batch)
	if err != nil {
		return nil, err
	}
	rows := compiler.For(past.Layout).Known(program.Question{Knowledge: known, Key: key})
	return rows, ir.Verify([]ir.Step{ir.Read.Step(ir.Query{Rows: rows}, "recompute the target")})
}
